#include "systolic/matmul/micro_kernel.h"

#include <cmath>
#include <random>

#include "systolic/kernels/simd_target.h"
#include "systolic/matmul/compact_formats.h"
#include "systolic/matmul/format_probe.h"
#include "tensor/float_format.h"
#include "tensor/flush_subnormals.h"
#include "tensor/testing.h"

namespace systola {
namespace {

constexpr int64_t kDepth = 3 * kChunk;

const float* Floats(const Tensor& tensor) { return reinterpret_cast<const float*>(tensor.data()); }

// The definition that every micro-kernel is held to.
Tensor PlainProduct(const Tensor& lhs, const Tensor& rhs) {
  const int64_t columns = rhs.dims()[1];
  Tensor product(ElementType::kF32, {lhs.dims()[0] * columns});
  for (int64_t i = 0; i < product.element_count(); ++i) {
    float sum = 0;
    for (int64_t k = 0; k < kDepth; ++k) {
      sum = std::fma(RoundToBf16(Floats(lhs)[i / columns * kDepth + k]),
                     RoundToBf16(Floats(rhs)[k * columns + i % columns]), sum);
    }
    product.Set(i, sum);
  }
  return product;
}

// Awkward values, but with only a few infinities and NaNs, which would drown everything else.
Tensor Operand(int64_t rows, int64_t columns, uint64_t seed) {
  Tensor values = AwkwardTensor(Shape::Array(ElementType::kF32, {rows, columns}), seed);
  for (int64_t i = 8; i < values.element_count(); ++i) {
    if (!(std::abs(values.GetDouble(i)) < 1e30)) values.SetDouble(i, 1e-19);
  }
  return values;
}

void ExpectPlainProduct(const MatmulFormat& format, const MicroKernel& kernel, const Tensor& lhs,
                        const Tensor& rhs) {
  const auto rows = static_cast<int>(lhs.dims()[0]);
  const std::vector<float> sums =
      MultiplyOnce(format, kernel, rows, kDepth, Floats(lhs), Floats(rhs));
  Tensor actual(ElementType::kF32, {std::ssize(sums)});
  for (int64_t i = 0; i < std::ssize(sums); ++i) actual.Set(i, sums[i]);
  EXPECT_TRUE(SameBits({{actual}}, {{PlainProduct(lhs, rhs)}}))
      << CurrentSimdTarget() << ", " << format.name << ", " << rows << " rows";
}

TEST(MicroKernel, EveryOneThatReadsPanelsGivesThePlainProductsBits) {
  const FlushSubnormals flush;
  for (const std::string& target : SimdTargetsWithFma()) {
    Must(UseSimdTarget(target));
    ASSERT_EQ(CurrentSimdTarget(), target);
    // The kernels must be that target's, and not only the name.
    if (target == "AVX2") ASSERT_EQ(WideningFormat().panel_width, 16);
    // A CPU's own pair instruction is held to the contract only if its probe has let it in.
    const MatmulFormat& second = HasPairInstruction() ? BestFormat() : PairedFormat();
    for (const MatmulFormat* format : {&WideningFormat(), &second}) {
      for (int rows = 1; rows <= format->max_rows; ++rows) {
        for (const MicroKernel& kernel : {format->wide[rows], format->single[rows]}) {
          ExpectPlainProduct(*format, kernel, Operand(rows, kDepth, rows),
                             Operand(kDepth, kernel.panels * format->panel_width, 100 + rows));
        }
      }
    }
  }
  Must(UseSimdTarget(""));
}

// Of any size, spread over some binades, with a few stragglers that may or may not have a nibble.
Tensor Weights(int64_t columns, uint64_t seed) {
  std::mt19937_64 random(seed);
  const int top = seed % 3 == 0 ? -120 : static_cast<int>(random() % 100) - 50;
  const uint64_t binades = 10 + random() % 7;
  Tensor weights(ElementType::kF32, {kDepth, columns});
  for (int64_t i = 0; i < weights.element_count(); ++i) {
    const uint64_t below = random() % 300 == 0 ? random() % 250 : random() % binades;
    weights.SetDouble(i, std::ldexp((random() % 2 == 0 ? 1 : -1) *
                                        (1 + static_cast<double>(random() % 128) / 128),
                                    top - static_cast<int>(below)));
  }
  return weights;
}

// Row r picks out row `first + r` of the other operand, so that no small value is lost in a sum.
Tensor Picker(int rows, int64_t first) {
  Tensor picker(ElementType::kF32, {rows, kDepth});
  for (int r = 0; r < rows; ++r) picker.SetDouble(r * kDepth + (first + r) % kDepth, 1);
  return picker;
}

TEST(MicroKernel, CompactPanelsLoseNothing) {
  const FlushSubnormals flush;
  for (const std::string& target : SimdTargetsWithFma()) {
    Must(UseSimdTarget(target));
    for (const MatmulFormat* plain : {&WideningFormat(), &BestFormat()}) {
      const MatmulFormat& format = TwelveBitFormat(*plain);
      for (int rows = 1; rows <= format.max_rows; ++rows) {
        const Tensor lhs = Operand(rows, kDepth, rows);
        ExpectPlainProduct(format, format.wide[rows], lhs, Operand(kDepth, format.panel_width, 1));
        ExpectPlainProduct(format, format.wide[rows], lhs, Weights(format.panel_width, rows));
      }
      for (uint64_t seed = 0; seed < 12; ++seed) {
        const Tensor weights = Weights(format.panel_width, seed);
        for (int64_t first = 0; first < kDepth; first += format.max_rows) {
          ExpectPlainProduct(format, format.wide[format.max_rows], Picker(format.max_rows, first),
                             weights);
        }
      }
    }
    Tensor bytes(ElementType::kF32, {kDepth, ByteFormat().panel_width});
    for (int64_t i = 0; i < bytes.element_count(); ++i)
      bytes.SetDouble(i, static_cast<int8_t>(i * 37 + i / 256));
    for (int rows = 1; rows <= ByteFormat().max_rows; ++rows) {
      ExpectPlainProduct(ByteFormat(), ByteFormat().wide[rows], Operand(rows, kDepth, rows), bytes);
    }
  }
  Must(UseSimdTarget(""));
}

}  // namespace
}  // namespace systola
