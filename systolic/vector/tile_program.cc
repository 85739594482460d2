#include "systolic/vector/tile_program.h"

#include <algorithm>
#include <utility>

#include "systolic/vector/tile_step.h"
#include "tensor/reduction_order.h"

namespace systola {
namespace {

MemoryBlock BlockOf(const Access& access, const TileCall& call) {
  return {call.buffers[access.buffer] + access.OffsetAt(call.index), access.row_stride,
          access.col_stride};
}

template <typename Lane>
void FillIota(const Access& access, int64_t first, const TileOp& op) {
  for (int64_t r = 0; r < op.rows; ++r) {
    auto* lanes = reinterpret_cast<Lane*>(op.out.row(r));
    const auto start = static_cast<Lane>(first + r * access.row_stride);
    const auto step = static_cast<Lane>(access.col_stride);
    for (int64_t c = 0; c < op.cols; ++c) lanes[c] = start + static_cast<Lane>(c) * step;
  }
}

// Where a step that fills a tile writes it.
Tile DestinationOf(const TileStep& step, const Tiling& tiling, const TileCall& call) {
  if (step.destination == TileStep::kResult) return call.results[step.number];
  if (step.destination == TileStep::kMemory) {
    return {BlockOf(step.target, call).data, step.target.row_stride};
  }
  return {call.scratch + step.scratch_offset, tiling.max_cols * step.lane_bytes};
}

// The tile as later steps see it.
Tile AsValue(const TileStep& step, Tile written) {
  const Variation variation = step.variation;
  if (variation.by_col) return {written.data, variation.by_row ? written.row_stride : 0};
  return {written.data, variation.by_row ? step.lane_bytes : 0, true};
}

int64_t BlockResultsBytes(const TileStep& step, const Tiling& tiling) {
  return CeilDiv(tiling.reduced_size, kReduceBlock) * step.reduction->block_result_bytes();
}

Tile RunReduction(const TileStep& step, const Tile* values, const TileCall& call,
                  std::byte* block_results) {
  absl::InlinedVector<Tile, 8> operands;
  for (int operand : step.operands) operands.push_back(values[operand]);
  std::byte* state = call.scratch + step.scratch_offset;
  step.reduction->Accumulate(state, operands, call.rows, call.cols, call.reduced_before,
                             block_results);
  return {state};
}

Tile RunStep(const TileStep& step, const Tile* values, const Tiling& tiling, const TileCall& call) {
  TileOp op;
  op.rows = step.variation.by_row ? call.rows : 1;
  op.cols = step.variation.by_col ? call.cols : 1;
  const bool sideways = step.variation.Sideways();
  if (sideways) std::swap(op.rows, op.cols);
  for (size_t i = 0; i < step.operands.size(); ++i) {
    op.in[i] = values[step.operands[i]];
    if (sideways) op.in[i] = {op.in[i].data, 0, op.in[i].row_stride == 0};
  }
  if (step.kind == TileStep::kStore) {
    step.mover.Store(op.in[0], BlockOf(step.access, call), op.rows, op.cols);
    return {};
  }
  if (step.kind == TileStep::kScatter) {
    step.mover.Scatter(op.in[0], op.in[1], BlockOf(step.access, call), op.rows, op.cols);
    return {};
  }
  op.out = DestinationOf(step, tiling, call);
  if (step.kind == TileStep::kMap) {
    op.immediates = step.primitive.immediates.data();
    step.primitive.function(op);
  } else if (step.kind == TileStep::kLoad) {
    step.mover.Load(BlockOf(step.access, call), op.out, op.rows, op.cols);
  } else if (step.kind == TileStep::kGather) {
    step.mover.Gather(BlockOf(step.access, call), op.in[0], op.out, op.rows, op.cols);
  } else {
    const auto fill = step.lane_bytes == 4 ? FillIota<uint32_t> : FillIota<uint64_t>;
    fill(step.access, step.access.OffsetAt(call.index), op);
  }
  return AsValue(step, op.out);
}

}  // namespace

TileProgram::TileProgram(const isa::VectorProgram& program, const Tiling& tiling,
                         std::span<const isa::VectorProgram* const> combiners)
    : tiling_(tiling),
      steps_(ChainSteps(PlanSteps(program, tiling, combiners), tiling)),
      scratch_bytes_(AssignRegisters(steps_, tiling)),
      run_strips_(SimdStripFunction()) {
  for (const TileStep& step : steps_) strip_ops_ += std::ssize(step.strip_ops);
}

TileProgram::TileProgram(TileProgram&&) noexcept = default;
TileProgram::~TileProgram() = default;

int64_t TileProgram::block_results_bytes() const {
  int64_t bytes = 0;
  for (const TileStep& step : steps_) {
    if (step.kind == TileStep::kReduce) bytes += BlockResultsBytes(step, tiling_);
  }
  return bytes;
}

bool TileProgram::MayCutRowsShort() const {
  return std::ranges::all_of(steps_, [](const TileStep& step) {
    return step.kind != TileStep::kReduce || step.reduction->is_plain();
  });
}

bool TileProgram::RunSteps(const TileCall& call, bool cut_short) const {
  Tile* const values = reinterpret_cast<Tile*>(call.scratch);
  const int64_t reduced_now = tiling_.reduces_rows ? call.rows : call.cols;
  const bool complete = cut_short || call.reduced_before + reduced_now >= tiling_.reduced_size;
  std::byte* block_results = call.block_results;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const TileStep& step = steps_[i];
    if (step.late && !complete) continue;
    switch (step.kind) {
      case TileStep::kConstant:
        values[i] = {reinterpret_cast<std::byte*>(const_cast<int64_t*>(&step.number)), 0, true};
        break;
      case TileStep::kArgument:
        values[i] = call.arguments[step.number];
        break;
      case TileStep::kPointer:
        values[i] = AsValue(step, {BlockOf(step.access, call).data, step.access.row_stride});
        break;
      case TileStep::kPlace:
        values[i] = AsValue(step, DestinationOf(step, tiling_, call));
        break;
      case TileStep::kStrips: {
        const int64_t lines = call.prefetcher != nullptr ? call.prefetcher->lines() : 0;
        run_strips_({step.strip_ops, values, call.rows, call.cols, call.prefetcher,
                     lines * std::ssize(step.strip_ops) / strip_ops_});
        break;
      }
      case TileStep::kReduce:
        if (cut_short &&
            !step.reduction->IgnoresRepeats(values[step.operands[0]], call.rows, call.cols)) {
          return false;
        }
        values[i] = RunReduction(step, values, call, block_results);
        if (block_results != nullptr) block_results += BlockResultsBytes(step, tiling_);
        break;
      case TileStep::kReduceResult: {
        const int source = step.operands[0];
        values[i] =
            AsValue(step, steps_[source].reduction->Result(values[source].data, step.number));
        break;
      }
      default:
        values[i] = RunStep(step, values, tiling_, call);
    }
  }
  return true;
}

}  // namespace systola
