#include "systolic/vector/reduction.h"

#include <algorithm>
#include <cstring>

#include "systolic/instruction_set.h"
#include "tensor/reduction_order.h"

namespace systola {
namespace {

using Op = isa::VectorOp;

// The SIMD reduction for a combiner that is one commutative f32 op on its two arguments.
TileFunction FindRowReduction(const isa::VectorProgram& combiner) {
  if (combiner.ops_size() != 4) return nullptr;
  const Op& first = combiner.ops(0);
  const Op& second = combiner.ops(1);
  const Op& op = combiner.ops(2);
  const bool simple = first.code() == Op::ARGUMENT && second.code() == Op::ARGUMENT &&
                      first.immediate() != second.immediate() && op.operands_size() == 2 &&
                      op.operands(0) != op.operands(1) && combiner.ops(3).operands(0) == 2 &&
                      isa::TypeOf(op) == ElementType::kF32;
  const std::optional<SimdOp> simd =
      simple ? SimdOpFor(op.code(), ElementType::kF32) : std::nullopt;
  return simd ? SimdRowReduction(*simd) : nullptr;
}

}  // namespace

Reduction::Reduction(const isa::VectorProgram& combiner, const Tiling& tiling)
    : tiling_(tiling),
      lane_count_(std::min(kReduceLanes, tiling.reduced_size)),
      combiner_(combiner, tiling.reduces_rows ? FreeTiling(lane_count_, tiling.max_cols)
                                              : FreeTiling(tiling.max_rows, lane_count_)),
      scratch_bytes_(combiner_.scratch_bytes()) {
  const bool whole_blocks = tiling.max_cols == tiling.reduced_size ||
                            (tiling.reduced_dims == 1 && tiling.max_cols % kReduceBlock == 0);
  if (!tiling.reduces_rows && whole_blocks) whole_rows_ = FindRowReduction(combiner);
  adds_ = whole_rows_ != nullptr && combiner.ops(2).code() == Op::ADD;
  const int64_t kept = tiling.reduces_rows ? tiling.max_cols : tiling.max_rows;
  for (const Op& op : combiner.ops()) {
    if (op.code() != Op::RESULT) continue;
    const int lane_bytes = LaneBytes(isa::TypeOf(op));
    const int64_t result_bytes = RoundUp(kept * lane_bytes, 64);
    variables_.push_back({.copy = CopyPrimitive(lane_bytes),
                          .lanes_offset = scratch_bytes_ + result_bytes,
                          .result_offset = scratch_bytes_});
    scratch_bytes_ += (lane_count_ + 1) * result_bytes;
  }
}

Tile Reduction::Result(std::byte* state, int64_t variable) const {
  const Variable& chosen = variables_[variable];
  return {state + chosen.result_offset, chosen.copy.lane_bytes};
}

bool Reduction::IgnoresRepeats(Tile values, int64_t rows, int64_t cols) const {
  for (int64_t r = 0; adds_ && r < rows; ++r) {
    float last;
    std::memcpy(&last, values.row(r) + (cols - 1) * sizeof(last), sizeof(last));
    if (last != 0) return false;
  }
  return true;
}

Reduction::Tiles Reduction::BlockResult(std::byte* block_results, int64_t block) const {
  Tiles tiles;
  for (const Variable& variable : variables_) {
    tiles.push_back(
        {block_results + block * block_result_bytes() + std::ssize(tiles) * VariableBytes(),
         variable.copy.lane_bytes});
  }
  return tiles;
}

Reduction::Tiles Reduction::From(std::span<const Tile> tiles, int64_t start) const {
  Tiles moved(tiles.begin(), tiles.end());
  for (size_t v = 0; v < moved.size(); ++v) {
    moved[v].data +=
        start * (tiling_.reduces_rows ? moved[v].row_stride : variables_[v].copy.lane_bytes);
  }
  return moved;
}

void Reduction::Copy(std::span<const Tile> from, const Tiles& to, int64_t count,
                     int64_t kept) const {
  for (size_t v = 0; v < variables_.size(); ++v) {
    const Primitive& copy = variables_[v].copy;
    copy.function({.out = to[v],
                   .in = {from[v]},
                   .rows = tiling_.reduces_rows ? count : kept,
                   .cols = tiling_.reduces_rows ? kept : count,
                   .immediates = copy.immediates.data()});
  }
}

void Reduction::Combine(std::byte* state, const Tiles& into, const Tiles& others, int64_t count,
                        int64_t kept) const {
  Tiles arguments = into;
  arguments.insert(arguments.end(), others.begin(), others.end());
  combiner_.Run({.scratch = state,
                 .rows = tiling_.reduces_rows ? count : kept,
                 .cols = tiling_.reduces_rows ? kept : count,
                 .arguments = arguments.data(),
                 .results = into.data()});
}

void Reduction::CombineLanes(std::byte* state, const Tiles& lanes, int64_t filled,
                             int64_t kept) const {
  for (int64_t half = kReduceLanes / 2; half >= 1; half /= 2) {
    if (filled <= half) continue;
    Combine(state, lanes, From(lanes, half), std::min(half, filled - half), kept);
  }
}

void Reduction::Accumulate(std::byte* state, std::span<const Tile> operands, int64_t rows,
                           int64_t cols, int64_t before, std::byte* block_results) const {
  const int64_t count = tiling_.reduces_rows ? rows : cols;
  const int64_t kept = tiling_.reduces_rows ? cols : rows;
  const std::span<const Tile> values = operands.first(variables_.size());
  const int64_t block = before / kReduceBlock;
  if (block_results != nullptr && before + count < tiling_.reduced_size) {
    return TakeIn(state, values, BlockResult(block_results, block), /*replaces=*/true, count, kept,
                  before);
  }
  Tiles results;
  for (int64_t v = 0; v < std::ssize(variables_); ++v) results.push_back(Result(state, v));
  if (before == 0 || block_results != nullptr) {
    Start(state, operands.last(variables_.size()), results, kept, block_results, block);
  }
  TakeIn(state, values, results, /*replaces=*/false, count, kept, before);
}

void Reduction::Start(std::byte* state, std::span<const Tile> initial, const Tiles& results,
                      int64_t kept, std::byte* block_results, int64_t blocks) const {
  Copy(initial, results, 1, kept);
  for (int64_t block = 0; block < blocks; ++block) {
    Combine(state, results, BlockResult(block_results, block), 1, kept);
  }
}

void Reduction::TakeIn(std::byte* state, std::span<const Tile> values, const Tiles& results,
                       bool replaces, int64_t count, int64_t kept, int64_t before) const {
  if (whole_rows_ != nullptr) {
    // It can only combine, so it starts from a value that changes nothing.
    float minus_zero = -0.0F;
    const Tile zeros = {reinterpret_cast<std::byte*>(&minus_zero), 0};
    if (replaces) Copy(adds_ ? std::span(&zeros, 1) : values, results, 1, kept);
    return whole_rows_({.out = results[0], .in = {values[0]}, .rows = kept, .cols = count});
  }
  Tiles lanes;
  const int64_t width = tiling_.reduces_rows ? tiling_.max_cols : lane_count_;
  for (const Variable& variable : variables_) {
    lanes.push_back({state + variable.lanes_offset, width * variable.copy.lane_bytes});
  }
  for (int64_t done = 0; done < count;) {
    const int64_t in_block = (before + done) % kReduceBlock;
    const int64_t lane = in_block % kReduceLanes;
    const int64_t taken = std::min(kReduceLanes - lane, count - done);
    if (in_block < kReduceLanes) {
      Copy(From(values, done), From(lanes, lane), taken, kept);
    } else {
      Combine(state, From(lanes, lane), From(values, done), taken, kept);
    }
    done += taken;
    if (in_block + taken == kReduceBlock || before + done == tiling_.reduced_size) {
      CombineLanes(state, lanes, in_block + taken, kept);
      if (replaces) return Copy(lanes, results, 1, kept);
      Combine(state, results, lanes, 1, kept);
    }
  }
}

}  // namespace systola
