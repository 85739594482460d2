#include "systolic/matmul/matmul_plan.h"

#include <algorithm>
#include <utility>

#include "systolic/kernels/matrix_program.h"
#include "systolic/matmul/compact_formats.h"
#include "systolic/matmul/in_place.h"
#include "systolic/matmul/passes.h"

namespace systola {
namespace {

// A block of a panel is this many times as deep as it is wide. Narrow panels are read so fast that
// the block must stay in the first-level cache; wide ones can come from the second.
constexpr int64_t kBlockDepthPerColumn = 32;
// The streamed rows stay in the second-level cache.
constexpr int64_t kBlockRows = 144;
constexpr int64_t kBlockColumns = 256;
// Limits a worker's packed rows, and its panels, when k is very long.
constexpr int64_t kMaxPrivateBytes = 8 << 20;
constexpr int64_t kPrivatePanelBytes = 128 << 10;
constexpr int64_t kTasksPerThread = 8;
// Multiply-adds, counting a few more for each value that is packed, that repay waking a thread.
constexpr double kParallelWork = 1 << 17;
constexpr double kPackingCost = 12;
// Weights with fewer elements may well stay in the cache.
constexpr int64_t kLeastCompactElements = 1 << 16;
constexpr int64_t kMostCompactPadding = 2;
// A batch of smaller matrices is packed one at a time, and never kept.
constexpr double kMostCachedPadding = 4;

// The one read-only buffer that the operand is a function of, or -1.
int CacheableBuffer(const isa::VectorProgram& operand, const HostPlanning& planning) {
  int buffer = -1;
  for (const isa::VectorOp& op : operand.ops()) {
    if (op.code() != isa::VectorOp::LOAD) continue;
    if (!planning.read_only[op.view().buffer()]) return -1;
    if (buffer != -1 && buffer != op.view().buffer()) return -1;
    buffer = op.view().buffer();
  }
  return buffer;
}

// Whether the operand is many times the size of what it is made from, as a convolution's windows
// are.
bool IsInflated(const isa::VectorProgram& operand, double elements, const HostPlanning& planning) {
  double source_elements = 0;
  for (const isa::VectorOp& op : operand.ops()) {
    if (op.code() != isa::VectorOp::LOAD) continue;
    const int64_t bytes = planning.buffer_bytes[op.view().buffer()];
    source_elements += static_cast<double>(bytes) / ByteWidth(isa::TypeOf(op));
  }
  return elements > 2 * source_elements;
}

// Whether all that the operand does is to convert small integers, without changing their values.
bool HoldsBytes(const isa::VectorProgram& operand) {
  using enum ElementType;
  return std::ranges::all_of(operand.ops(), [](const isa::VectorOp& op) {
    const ElementType type = isa::TypeOf(op);
    if (op.code() == isa::VectorOp::LOAD) return type == kS8 || type == kS4 || type == kU4;
    return op.code() == isa::VectorOp::RESULT ||
           (op.code() == isa::VectorOp::CONVERT && (type == kF32 || type == kBf16 || type == kF16));
  });
}

// How many times as many elements a matrix has in whole panels and chunks.
double Padding(const MatmulFormat& format, int64_t depth, int64_t cols) {
  return static_cast<double>(RoundUp(depth, kChunk) * RoundUp(cols, format.panel_width)) /
         static_cast<double>(depth * cols);
}

// A few rows wait for memory, so weights that are packed once are worth making smaller.
const MatmulFormat* FormatForWeights(const MatmulFormat& plain, const isa::VectorProgram& weights,
                                     int64_t batch, int64_t rows, int64_t depth, int64_t cols) {
  const int64_t elements = batch * depth * cols;
  if (elements < kLeastCompactElements || elements > kMostCompactElements / kMostCompactPadding ||
      Padding(TwelveBitFormat(plain), depth, cols) > kMostCompactPadding) {
    return &plain;
  }
  if (rows <= ByteFormat().max_rows && HoldsBytes(weights)) return &ByteFormat();
  return rows <= TwelveBitFormat(plain).max_rows ? &TwelveBitFormat(plain) : &plain;
}

// In multiply-adds per batch, were `streamed` to stream past panels of `packed`.
double HostCost(const isa::Contraction& contraction, const isa::Axis& streamed,
                const isa::Axis& packed, int64_t depth, bool cached, int64_t panel_width) {
  const auto rows = static_cast<double>(streamed.size);
  const auto cols = static_cast<double>(RoundUp(packed.size, panel_width));
  // A row or two cannot keep the multipliers busy.
  const double multiplying = std::max(rows, 2.0) * cols * contraction.passes();
  const double packing = kPackingCost * (rows + (cached ? 0 : cols));
  const bool straight = RunsAlong(contraction.epilogue(), contraction, packed);
  return (multiplying + packing) * static_cast<double>(depth) +
         (straight ? 0 : kPackingCost * rows * cols);
}

}  // namespace

MatmulPlan::MatmulPlan(const isa::Contraction& contraction, const HostPlanning& planning,
                       const MatmulFormat& chosen_format, std::optional<RowBlocks> imposed)
    : format(&chosen_format) {
  const isa::ContractionAxes axes(contraction);
  struct Side {
    bool inflated;
    int cached_buffer;
    double cost;  // If it is the one in panels.
  };
  const auto side = [&](const isa::VectorProgram& operand, const isa::Axis& own,
                        const isa::Axis& other) {
    const bool inflated =
        !imposed &&
        IsInflated(operand, static_cast<double>(axes.batch.size * own.size * axes.k.size),
                   planning);
    const bool mostly_padding =
        axes.batch.size > 1 && Padding(*format, axes.k.size, own.size) > kMostCachedPadding;
    const int buffer = inflated || mostly_padding ? -1 : CacheableBuffer(operand, planning);
    return Side{inflated, buffer,
                HostCost(contraction, other, own, axes.k.size, buffer >= 0, format->panel_width)};
  };
  const Side lhs = side(contraction.lhs(), axes.m, axes.n);
  const Side rhs = side(contraction.rhs(), axes.n, axes.m);
  swapped = imposed ? imposed->swapped : lhs.cost < 0.97 * rhs.cost;
  const Side& packed = swapped ? lhs : rhs;
  batch = axes.batch;
  rows = swapped ? axes.n : axes.m;
  cols = swapped ? axes.m : axes.n;
  depth = axes.k;
  for (const PassParts pass : PartsOfPasses(contraction.passes())) {
    passes.push_back(swapped ? Pass{pass.rhs, pass.lhs} : Pass{pass.lhs, pass.rhs});
  }
  parts = 1 + contraction.passes() / 3;
  const isa::VectorProgram& panels = swapped ? contraction.lhs() : contraction.rhs();
  const bool in_place = packed.cached_buffer < 0 && parts == 1 && rows.size <= kMostInPlaceRows &&
                        depth.dims.size() == 1 && cols.dims.size() == 1 &&
                        PlainLoadOf(panels) != nullptr && RunsAlong(panels, contraction, cols);
  if (in_place) format = &WideningFormat();
  if (packed.cached_buffer >= 0 && parts == 1 && !imposed) {
    format = FormatForWeights(*format, panels, batch.size, rows.size, depth.size, cols.size);
  }
  chunks = CeilDiv(depth.size, kChunk);
  panel_count = CeilDiv(cols.size, format->panel_width);
  cached_buffer = packed.cached_buffer;
  const double worth = 2 * packed.cost * static_cast<double>(batch.size) / kParallelWork;
  threads = imposed ? 1 : static_cast<int64_t>(std::clamp<double>(worth, 1, planning.threads));

  row_blocks = imposed ? CeilDiv(rows.size, imposed->rows) : ChooseRowBlocks();
  max_block_rows = CeilDiv(rows.size, row_blocks);
  const bool small = batch_panel_bytes() <= kPrivatePanelBytes;
  if (cached_buffer >= 0) {
    panel_source = PanelSource::kCached;
  } else if (in_place) {
    panel_source = PanelSource::kInPlace;
  } else if (imposed) {
    panel_source = PanelSource::kPerBatch;
  } else if (row_blocks == 1 || (packed.inflated && !small)) {
    panel_source = PanelSource::kPerTask;
  } else {
    panel_source =
        small || batch.size >= 2 * threads ? PanelSource::kPerBatch : PanelSource::kShared;
  }
  ChoosePanelBlocks();
}

int64_t MatmulPlan::ChooseRowBlocks() const {
  const int64_t rows_that_fit =
      std::clamp<int64_t>(kMaxPrivateBytes / (parts * row_bytes()), format->max_rows, kBlockRows);
  const int64_t blocks = CeilDiv(rows.size, rows_that_fit);
  if (batch.size >= 2 * threads || (blocks == 1 && panel_count >= 2 * threads)) return blocks;
  // Workers then pack no rows twice.
  return std::min(RoundUp(blocks, threads), CeilDiv(rows.size, format->max_rows));
}

void MatmulPlan::ChoosePanelBlocks() {
  // A single group of rows reads each panel once, so there is nothing to keep in the cache.
  const bool few_rows = max_block_rows <= format->max_rows;
  block_chunks = CeilDiv(
      chunks, few_rows ? 1 : CeilDiv(depth.size, kBlockDepthPerColumn * format->panel_width));

  const int64_t least_col_blocks =
      threads > 1 ? CeilDiv(kTasksPerThread * threads, batch.size * row_blocks) : 1;
  block_panels = std::min(kBlockColumns / format->panel_width,
                          RoundUp(CeilDiv(panel_count, least_col_blocks), few_rows ? 4 : 1));
  if (panel_source == PanelSource::kPerTask) {
    block_panels = std::clamp<int64_t>(kMaxPrivateBytes / (parts * panel_bytes()), 1, block_panels);
  }
  col_blocks = CeilDiv(panel_count, block_panels);
}

}  // namespace systola
