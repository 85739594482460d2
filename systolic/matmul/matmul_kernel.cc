#include "systolic/matmul/matmul_kernel.h"

#include <algorithm>
#include <utility>

#include "systolic/kernels/loop_tiling.h"
#include "systolic/matmul/format_probe.h"
#include "systolic/matmul/in_place.h"

namespace systola {

MatmulKernel::MatmulKernel(const isa::Contraction& contraction, const HostPlanning& planning,
                           std::optional<MatmulPlan::RowBlocks> imposed)
    : plan_(contraction, planning, BestFormat(), imposed),
      row_packer_(contraction, plan_),
      panel_packer_(contraction, plan_),
      block_cols_(plan_.block_panels * plan_.format->panel_width),
      // An odd number of cache lines spreads a column of sums over the cache's sets.
      sums_stride_(block_cols_ | 16),
      epilogue_(contraction.epilogue(), isa::ToDims(contraction.sizes()),
                {plan_.batch, plan_.rows, plan_.cols},
                kTileLanes / std::min(block_cols_, plan_.cols.size), block_cols_) {
  ScratchLayout layout;
  layout.Take(std::max(
      {row_packer_.scratch_bytes(), panel_packer_.scratch_bytes(), epilogue_.scratch_bytes()}));
  streamed_offset_ = layout.Take(plan_.parts * plan_.max_block_rows * plan_.row_bytes());
  sums_offset_ = layout.Take((plan_.parts > 1 ? 2 : 1) * plan_.max_block_rows * sums_stride_ * 4);
  widened_offset_ = layout.Take(plan_.widened_bytes());
  panels_offset_ = layout.Take(PacksOwnPanels() ? plan_.parts * plan_.part_bytes() : 0);
  scratch_bytes_ = layout.bytes();
}

int64_t MatmulKernel::shared_scratch_bytes() const {
  return plan_.panel_source == PanelSource::kShared ? AllPanelBytes() : 0;
}

absl::Status MatmulKernel::Run(const KernelContext& context) {
  const std::byte* const all_panels = PreparePanels(context);
  const int64_t tasks = plan_.batch.size * plan_.row_blocks * plan_.col_blocks;
  if (plan_.threads == 1) {
    Worker worker{context.workers.own_scratch(), context.buffers, all_panels};
    for (int64_t task = 0; task < tasks; ++task) RunTask(worker, TaskAt(task), TaskAt(task + 1));
    return absl::OkStatus();
  }
  context.workers.Run(
      tasks,
      [&](Workers::Share& share) {
        Worker worker{share.scratch(), context.buffers, all_panels};
        for (int64_t task = 0; share.Next(task);) RunTask(worker, TaskAt(task), TaskAt(task + 1));
      },
      plan_.threads);
  return absl::OkStatus();
}

void MatmulKernel::RunRowBlock(Worker& worker, int64_t row_block, int64_t columns) const {
  columns = std::min(RoundUp(columns, plan_.format->panel_width), plan_.cols.size);
  const Task next = TaskAt((row_block + 1) * plan_.col_blocks);
  for (int64_t block = 0; block * block_cols_ < columns; ++block) {
    Task task = TaskAt(row_block * plan_.col_blocks + block);
    task.cols = FixedPiece(columns, block_cols_, block);
    RunTask(worker, task, task.cols.end() == columns ? next : task);
  }
}

bool MatmulKernel::PacksOwnPanels() const {
  return plan_.panel_source == PanelSource::kPerBatch ||
         plan_.panel_source == PanelSource::kPerTask;
}

int64_t MatmulKernel::PanelOffset(Range cols) const {
  return cols.begin / plan_.format->panel_width * plan_.panel_bytes();
}

void MatmulKernel::PackAllPanels(const KernelContext& context, std::byte* out) const {
  const int64_t pieces = CeilDiv(plan_.cols.size, panel_packer_.block_cols());
  const int64_t slabs = CeilDiv(plan_.depth.size, panel_packer_.slab_depth());
  Overflow overflow = out + AllPanelBytes();
  context.workers.Run(plan_.batch.size * slabs * pieces, [&](Workers::Share& share) {
    for (int64_t task = 0; share.Next(task);) {
      const int64_t batch = task / pieces / slabs;
      const Range depth =
          FixedPiece(plan_.depth.size, panel_packer_.slab_depth(), task / pieces % slabs);
      const Range cols = FixedPiece(plan_.cols.size, panel_packer_.block_cols(), task % pieces);
      panel_packer_.Pack(share.scratch(), context.buffers, batch, depth, cols,
                         out + batch * plan_.batch_panel_bytes() + PanelOffset(cols), &overflow);
    }
  });
}

const std::byte* MatmulKernel::PreparePanels(const KernelContext& context) {
  if (PacksOwnPanels() || plan_.panel_source == PanelSource::kInPlace) return nullptr;
  if (plan_.panel_source == PanelSource::kShared) {
    PackAllPanels(context, context.shared_scratch);
    return context.shared_scratch;
  }
  // Overflow that is not needed is not touched, and so takes no memory.
  const int64_t overflow =
      plan_.batch.size * plan_.panel_count * plan_.chunks * plan_.format->most_overflow_bytes;
  return panel_cache_.Get(*context.owners[plan_.cached_buffer], panel_packer_.cache_key(),
                          AllPanelBytes() + overflow,
                          [&](std::byte* out) { PackAllPanels(context, out); });
}

const std::byte* MatmulKernel::PanelsFor(Worker& worker, const Task& task) const {
  if (!PacksOwnPanels()) {
    return worker.all_panels + task.batch * plan_.batch_panel_bytes() + PanelOffset(task.cols);
  }
  std::byte* const own = worker.scratch + panels_offset_;
  const bool per_task = plan_.panel_source == PanelSource::kPerTask;
  if (std::exchange(worker.packed_batch, task.batch) != task.batch || per_task) {
    panel_packer_.Pack(worker.scratch, worker.buffers, task.batch, {0, plan_.depth.size},
                       per_task ? task.cols : Range{0, plan_.cols.size}, own);
    worker.panels_are_finite.reset();
  }
  return per_task ? own : own + PanelOffset(task.cols);
}

MatmulKernel::Task MatmulKernel::TaskAt(int64_t number) const {
  const int64_t row_block = number / plan_.col_blocks;
  return {.row_block = row_block,
          .batch = row_block / plan_.row_blocks,
          .rows = plan_.RowsOf(row_block % plan_.row_blocks),
          .cols = FixedPiece(plan_.cols.size, block_cols_, number % plan_.col_blocks)};
}

void MatmulKernel::RunTask(Worker& worker, const Task& task, const Task& next) const {
  if (std::exchange(worker.packed_row_block, task.row_block) != task.row_block) {
    row_packer_.Pack(worker.scratch, worker.buffers, task.batch, task.rows,
                     worker.scratch + streamed_offset_);
  }
  // An epilogue that only stores the sums is left to the micro-kernel.
  Tile result;
  if (epilogue_.plain_type() && plan_.parts == 1 &&
      task.cols.count % plan_.format->panel_width == 0) {
    result = epilogue_.InPlace(worker.buffers, task.batch, task.rows, task.cols);
  }
  const bool stores_itself = result.data != nullptr;
  const Tile sums = stores_itself ? result : Tile{worker.scratch + sums_offset_, sums_stride_ * 4};
  if (plan_.panel_source == PanelSource::kInPlace) {
    const MatrixProgram& matrix = panel_packer_.prologue();
    MultiplyInPlace({worker.scratch + streamed_offset_, task.rows.count,
                     matrix.InPlace(worker.buffers, task.batch, {0, plan_.depth.size}, task.cols),
                     *matrix.plain_type(), plan_.depth.size, task.cols.count, sums});
  } else {
    MultiplyPanels(worker, task, next, sums, stores_itself);
  }
  if (!stores_itself)
    epilogue_.Run(worker.scratch, worker.buffers, task.batch, task.rows, task.cols, sums);
}

void MatmulKernel::MultiplyPanels(Worker& worker, const Task& task, const Task& next, Tile sums,
                                  bool stores_itself) const {
  const MatmulBlock block{.streamed = worker.scratch + streamed_offset_,
                          .rows = task.rows.count,
                          .panels = PanelsFor(worker, task),
                          .panel_count = CeilDiv(task.cols.count, plan_.format->panel_width),
                          .sums = sums,
                          .widened = reinterpret_cast<float*>(worker.scratch + widened_offset_),
                          .prefetcher = &worker.prefetcher};
  const bool has_next = next.batch < plan_.batch.size;
  worker.prefetcher.Clear();
  // A task that stores its own sums does so too soon for a prefetch to help.
  if (const Task& stored = stores_itself ? next : task; has_next || !stores_itself) {
    epilogue_.Prefetch(worker.buffers, stored.batch, stored.rows, stored.cols, worker.prefetcher);
  }
  if (has_next) PrefetchOperands(worker, next);

  if (plan_.may_skip_zeros() && HasZeroEnds(plan_, block) && PanelsAreFinite(worker)) {
    MultiplySkippingZeros(plan_, block);
  } else {
    Multiply(plan_, block);
  }
}

void MatmulKernel::PrefetchOperands(Worker& worker, const Task& task) const {
  if (task.row_block != worker.packed_row_block) {
    row_packer_.Prefetch(worker.buffers, task.batch, task.rows, worker.prefetcher);
  }
  if (plan_.panel_source == PanelSource::kPerTask) {
    panel_packer_.Prefetch(worker.buffers, task.batch, task.cols, worker.prefetcher);
  } else if (plan_.panel_source == PanelSource::kPerBatch && task.batch != worker.packed_batch) {
    panel_packer_.Prefetch(worker.buffers, task.batch, {0, plan_.cols.size}, worker.prefetcher);
  }
}

bool MatmulKernel::PanelsAreFinite(Worker& worker) const {
  if (!worker.panels_are_finite) {
    worker.panels_are_finite =
        plan_.format->all_finite(worker.scratch + panels_offset_, plan_.part_bytes());
  }
  return *worker.panels_are_finite;
}

}  // namespace systola
