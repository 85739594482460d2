#include "systolic/matmul/multiply.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "systolic/range.h"

namespace systola {
namespace {

constexpr int64_t kMaxLinesPerCall = 256;
// More would be a burst that stalls the loads.
constexpr int64_t kMaxLinesPerChunk = 12;

// Runs micro-kernels on a block, and spreads the prefetcher's lines over them.
class Caller {
 public:
  Caller(const MatmulPlan& plan, const MatmulBlock& block)
      : plan_(plan),
        block_(block),
        lines_per_chunk_(
            std::min(CeilDiv(block.prefetcher->lines(),
                             GroupCount(plan, block.rows) * block.panel_count * plan.chunks),
                     kMaxLinesPerChunk)) {}

  const std::byte* PanelAt(int64_t panel, int64_t chunk) const {
    return block_.panels + panel * plan_.panel_bytes() + chunk * plan_.format->panel_chunk_bytes;
  }

  // Out of line, a Range is copied through the stack, which waits for the last call's stores.
  [[gnu::always_inline]] void Call(const MicroKernel& kernel, Range rows, int64_t panel,
                                   Range chunks, bool accumulate, const std::byte* next_panel) {
    const MatmulFormat& format = *plan_.format;
    MicroCall call{
        .streamed = block_.streamed + rows.begin * plan_.row_bytes() +
                    chunks.begin * rows.count * format.streamed_chunk_bytes,
        .panels = PanelAt(panel, chunks.begin),
        .panel_stride = plan_.panel_bytes(),
        .chunks = chunks.count,
        .sums = reinterpret_cast<float*>(block_.sums.row(rows.begin)) + panel * format.panel_width,
        .sums_stride = block_.sums.row_stride / 4,
        .accumulate = accumulate,
        .next_panel = next_panel,
        .lines = lines_.data(),
        .widened = block_.widened};
    if (lines_per_chunk_ > 0 && chunks.count > 0) {
      call.lines_per_chunk = std::min(lines_per_chunk_, kMaxLinesPerCall / chunks.count);
      const std::byte** end = lines_.data();
      block_.prefetcher->Take(call.lines_per_chunk * chunks.count,
                              [&](const std::byte* line) { *end++ = line; });
      if (end == lines_.data()) call.lines_per_chunk = lines_per_chunk_ = 0;
      std::fill(end, lines_.data() + call.lines_per_chunk * chunks.count, call.panels);
    }
    kernel.run(call);
  }

 private:
  const MatmulPlan& plan_;
  const MatmulBlock& block_;
  int64_t lines_per_chunk_;
  std::array<const std::byte*, kMaxLinesPerCall> lines_;
};

// Each panel stays in the cache while all the groups of rows stream past it.
void MultiplyChunks(const MatmulPlan& plan, const MatmulBlock& block, Range chunks, bool accumulate,
                    Caller& caller) {
  const MatmulFormat& format = *plan.format;
  const int64_t groups = GroupCount(plan, block.rows);
  const int64_t short_rows = block.rows / groups;
  const int64_t tall_groups = block.rows % groups;
  const int64_t bytes_per_turn = chunks.count * kPanelLinesPerChunk * kCacheLine;
  const int64_t turns = plan.format->panel_chunk_bytes / (kPanelLinesPerChunk * kCacheLine);
  const bool widens_once = plan.WidensOnce(block.rows);
  for (int64_t panel = 0; panel < block.panel_count;) {
    const bool wide = groups == 1 && panel + format.wide[short_rows].panels <= block.panel_count;
    const std::byte* const next_panel =
        panel + 1 < block.panel_count ? caller.PanelAt(panel + 1, chunks.begin)
        : chunks.end() < plan.chunks  ? caller.PanelAt(0, chunks.end())
                                      : caller.PanelAt(panel + 1, 0);
    for (int64_t group = 0, row = 0; group < groups; ++group) {
      const int64_t height = short_rows + (group < tall_groups ? 1 : 0);
      // The last groups bring in the next panel between them.
      const int64_t turn = std::max<int64_t>(group - std::max<int64_t>(groups - turns, 0), 0);
      const auto& kernels = wide           ? format.wide
                            : !widens_once ? format.single
                            : group == 0   ? format.widen_and_keep
                                           : format.from_widened;
      caller.Call(kernels[height], {row, height}, panel, chunks, accumulate,
                  next_panel + turn * bytes_per_turn);
      row += height;
    }
    panel += wide ? format.wide[short_rows].panels : 1;
  }
}

void MultiplyPasses(const MatmulPlan& plan, const MatmulBlock& block,
                    std::span<const MatmulPlan::Pass> passes) {
  bool accumulate = false;
  for (const MatmulPlan::Pass& pass : passes) {
    MatmulBlock part = block;
    part.streamed += pass.streamed * block.rows * plan.row_bytes();
    part.panels += pass.panels * plan.part_bytes();
    Caller caller(plan, part);
    for (int64_t i = 0; i * plan.block_chunks < plan.chunks; ++i) {
      MultiplyChunks(plan, part, FixedPiece(plan.chunks, plan.block_chunks, i),
                     std::exchange(accumulate, true), caller);
    }
  }
}

// The parts of an infinity are NaN, so the contract takes the one-pass value there.
void RedoNonFiniteInOnePass(const MatmulPlan& plan, const MatmulBlock& block) {
  MatmulBlock redone = block;
  redone.sums.data = block.sums.row(plan.max_block_rows);
  bool computed = false;
  for (int64_t r = 0; r < block.rows; ++r) {
    auto* const sums = reinterpret_cast<float*>(block.sums.row(r));
    for (int64_t c = 0; c < block.panel_count * plan.format->panel_width; ++c) {
      if (std::isfinite(sums[c])) continue;
      if (!std::exchange(computed, true))
        MultiplyPasses(plan, redone, std::span(plan.passes).last(1));
      sums[c] = reinterpret_cast<const float*>(redone.sums.row(r))[c];
    }
  }
}

// Of either sign. In both formats, no bit of a zero is set but the top ones of a word's halves.
bool IsZeroChunk(const MatmulPlan& plan, const MatmulBlock& block, Range rows, int64_t chunk) {
  const int64_t bytes = rows.count * plan.format->streamed_chunk_bytes;
  const std::byte* const first = block.streamed + rows.begin * plan.row_bytes() + chunk * bytes;
  uint64_t bits = 0;
  for (int64_t i = 0; i < bytes; i += sizeof(bits)) {
    uint64_t word;
    std::memcpy(&word, first + i, sizeof(word));
    bits |= word;
  }
  return (bits & 0x7fff7fff7fff7fff) == 0;
}

bool HasNegativeZero(const MatmulPlan& plan, const MatmulBlock& block, Range rows) {
  uint32_t found = 0;
  for (int64_t r = rows.begin; r < rows.end(); ++r) {
    for (int64_t c = 0; c < block.panel_count * plan.format->panel_width; ++c) {
      uint32_t bits;
      std::memcpy(&bits, block.sums.row(r) + c * sizeof(bits), sizeof(bits));
      found |= bits == 0x80000000 ? 1 : 0;
    }
  }
  return found != 0;
}

}  // namespace

void Multiply(const MatmulPlan& plan, const MatmulBlock& block) {
  MultiplyPasses(plan, block, plan.passes);
  if (plan.passes.size() > 1) RedoNonFiniteInOnePass(plan, block);
}

bool HasZeroEnds(const MatmulPlan& plan, const MatmulBlock& block) {
  const int64_t groups = GroupCount(plan, block.rows);
  return IsZeroChunk(plan, block, EvenPiece(block.rows, groups, 0), plan.chunks - 1) ||
         IsZeroChunk(plan, block, EvenPiece(block.rows, groups, groups - 1), 0);
}

// Zero products leave a sum as it is, except that they may make a -0 positive. A sum starts at +0,
// and is -0 only after an underflow.
void MultiplySkippingZeros(const MatmulPlan& plan, const MatmulBlock& block) {
  const int64_t groups = GroupCount(plan, block.rows);
  Caller caller(plan, block);
  for (int64_t group = 0; group < groups; ++group) {
    const Range rows = EvenPiece(block.rows, groups, group);
    const auto multiply = [&](Range chunks, bool accumulate) {
      for (int64_t panel = 0; panel < block.panel_count; ++panel) {
        caller.Call(plan.format->single[rows.count], rows, panel, chunks, accumulate, block.panels);
      }
    };
    int64_t begin = 0;
    int64_t end = plan.chunks;
    while (begin < end && IsZeroChunk(plan, block, rows, end - 1)) --end;
    while (begin < end && IsZeroChunk(plan, block, rows, begin)) ++begin;
    multiply({begin, end - begin}, /*accumulate=*/false);
    if (end < plan.chunks && HasNegativeZero(plan, block, rows)) {
      multiply({end, plan.chunks - end}, /*accumulate=*/true);
    }
  }
}

}  // namespace systola
