#include "systolic/matmul/format_probe.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <random>

#include "tensor/buffer.h"
#include "tensor/flush_subnormals.h"

namespace systola {
namespace {

bool PairsAreExactAndFaster(const MatmulFormat& paired, const MatmulFormat& widening) {
  constexpr int64_t kDepth = 256;
  const FlushSubnormals flush;
  // Exponents far apart make the order of additions show, and some products subnormal.
  std::minstd_rand random;
  std::vector<float> values(kDepth * (paired.max_rows + paired.panel_width));
  for (float& value : values) {
    const int exponent = random() % 16 == 0 ? -75 : static_cast<int>(random() % 12);
    value = std::ldexp(static_cast<float>(random() % 511) - 255, exponent);
  }
  std::vector<float> sums[2];
  std::chrono::nanoseconds best[2] = {std::chrono::hours(1), std::chrono::hours(1)};
  for (int round = 0; round < 10; ++round) {
    const MatmulFormat& format = round % 2 == 0 ? paired : widening;
    const auto start = std::chrono::steady_clock::now();
    sums[round % 2] = MultiplyOnce(format, format.single[format.max_rows], format.max_rows, kDepth,
                                   values.data(), &values[kDepth * format.max_rows], 50);
    best[round % 2] = std::min(best[round % 2], std::chrono::steady_clock::now() - start);
  }
  return best[0] < best[1] &&
         std::memcmp(sums[0].data(), sums[1].data(), sums[0].size() * sizeof(float)) == 0;
}

}  // namespace

const MatmulFormat& BestFormat() {
  if (!HasPairInstruction()) return WideningFormat();
  static const bool kUsePairs = PairsAreExactAndFaster(PairedFormat(), WideningFormat());
  return kUsePairs ? PairedFormat() : WideningFormat();
}

std::vector<float> MultiplyOnce(const MatmulFormat& format, const MicroKernel& kernel, int rows,
                                int64_t depth, const float* streamed, const float* panels,
                                int repeats) {
  const int64_t chunks = depth / kChunk;
  const int64_t columns = kernel.panels * format.panel_width;
  const int64_t panel_bytes = chunks * format.panel_chunk_bytes;
  Buffer packed_rows(rows * chunks * format.streamed_chunk_bytes);
  Buffer packed_panels(kernel.panels * (panel_bytes + chunks * format.most_overflow_bytes));
  Overflow overflow = packed_panels.mutable_data() + kernel.panels * panel_bytes;
  for (int r = 0; r < rows; ++r) {
    format.from_f32.row(reinterpret_cast<const std::byte*>(streamed + r * depth), chunks, kHigh,
                        packed_rows.mutable_data() + r * format.streamed_chunk_bytes,
                        rows * format.streamed_chunk_bytes);
  }
  for (int p = 0; p < kernel.panels; ++p) {
    format.from_f32.panel(reinterpret_cast<const std::byte*>(panels + p * format.panel_width),
                          columns * 4, depth, kHigh, packed_panels.mutable_data() + p * panel_bytes,
                          &overflow);
  }
  std::vector<float> sums(rows * columns);
  for (int i = 0; i < repeats; ++i) {
    kernel.run({packed_rows.data(), packed_panels.data(), panel_bytes, chunks, sums.data(), columns,
                /*accumulate=*/false, packed_panels.data()});
  }
  return sums;
}

}  // namespace systola
