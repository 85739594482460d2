#include "systolic/kernels/loop_kernel.h"

#include <algorithm>

#include "systolic/instruction_set.h"
#include "systolic/kernels/loop_tiling.h"
#include "tensor/reduction_order.h"

namespace systola {
namespace {

// In lanes times ops: about as long as it takes to wake another thread.
constexpr int64_t kWorkPerTask = int64_t{1} << 15;
constexpr int64_t kTasksPerThread = 16;

}  // namespace

LoopKernel::LoopKernel(const isa::Loop& loop, const HostPlanning& planning)
    : sizes_(isa::ToDims(loop.sizes())),
      steps_(sizes_.size(), 1),
      kept_dims_(loop.sizes_size() - loop.reduced_dims()),
      tiling_(ChooseTiling(loop, planning.threads)),
      program_(loop.program(), tiling_, CombinersOf(loop)),
      footprint_(loop.program(), sizes_, tiling_, planning.buffer_bytes) {
  if (tiling_.row_dim != Tiling::kNone) steps_[tiling_.row_dim] = tiling_.max_rows;
  if (tiling_.col_dim != Tiling::kNone) steps_[tiling_.col_dim] = tiling_.max_cols;
  for (int d = 0; d < kept_dims_; ++d) tiles_ *= CeilDiv(sizes_[d], steps_[d]);
  is_one_tile_ = steps_ == sizes_;
  if (HoldsWholeRows(tiling_) && program_.MayCutRowsShort()) masked_tail_ = MaskedTail::Find(loop);
  if (loop.ordered_dims() > 0 || planning.threads == 1) return;
  const int64_t worth = Product(sizes_) * loop.program().ops_size() / kWorkPerTask;
  const int64_t blocks = tiling_.reduced_size / kReduceBlock;
  shares_blocks_ = tiles_ < planning.threads && blocks > planning.threads && worth > tiles_ &&
                   tiling_.reduced_dims == 1 && !tiling_.reduces_rows &&
                   tiling_.max_cols == kReduceBlock;
  tasks_ = std::clamp<int64_t>(
      worth, 1, std::min(shares_blocks_ ? blocks : tiles_, kTasksPerThread * planning.threads));
}

absl::Status LoopKernel::Run(const KernelContext& context) {
  if (is_one_tile_) {
    // Loops over scalars are made of these, and pay for nothing else.
    const Dims origin(sizes_.size(), 0);
    program_.Run({.scratch = context.workers.own_scratch(),
                  .buffers = context.buffers,
                  .index = origin.data(),
                  .rows = tiling_.max_rows,
                  .cols = tiling_.max_cols});
  } else if (shares_blocks_) {
    for (int64_t tile = 0; tile < tiles_; ++tile) RunBlocksOfTile(context, tile);
  } else if (tasks_ == 1) {
    RunTiles(context.workers.own_scratch(), context.buffers, 0, tiles_);
  } else {
    context.workers.Run(tasks_, [&](Workers::Share& share) {
      for (int64_t task = 0; share.Next(task);) {
        RunTiles(share.scratch(), context.buffers, tiles_ * task / tasks_,
                 tiles_ * (task + 1) / tasks_);
      }
    });
  }
  return absl::OkStatus();
}

template <typename Visit>
void LoopKernel::ForEachTileOf(Range rows, Visit visit) const {
  Dims index(sizes_.size(), 0);
  for (int64_t row = rows.begin, count = 0; row < rows.end(); row += count) {
    for (int64_t d = kept_dims_ - 1, rest = row; d >= 0; rest /= sizes_[d--]) {
      index[d] = rest % sizes_[d];
    }
    count = std::min(Extent(index.data(), tiling_.row_dim), rows.end() - row);
    visit(index.data(), count);
  }
}

void LoopKernel::RunRows(std::byte* scratch, std::byte* const* buffers, Range rows) const {
  Prefetcher prefetcher;
  ForEachTileOf(rows, [&](int64_t* index, int64_t count) {
    TileCall call{.scratch = scratch,
                  .buffers = buffers,
                  .index = index,
                  .rows = count,
                  .cols = sizes_.back()};
    if (!footprint_.empty()) {
      call.prefetcher = &prefetcher;
      prefetcher.Clear();
      index[tiling_.row_dim] += count;
      footprint_.Queue(buffers, index, tiling_.max_rows, call.cols, prefetcher);
      index[tiling_.row_dim] -= count;
    }
    RunTile(call);
  });
}

int64_t LoopKernel::ColumnsNeeded(Range rows) const {
  if (!masked_tail_) return sizes_.back();
  int64_t columns = 0;
  ForEachTileOf(rows, [&](const int64_t* index, int64_t count) {
    columns = std::max(columns, masked_tail_->Shown(index, count));
  });
  return columns;
}

bool LoopKernel::Advance(int64_t* index, int begin, int end) const {
  for (int d = end - 1; d >= begin; --d) {
    index[d] += steps_[d];
    if (index[d] < sizes_[d]) return true;
    index[d] = 0;
  }
  return false;
}

int64_t LoopKernel::Extent(const int64_t* index, int d) const {
  return d == Tiling::kNone ? 1 : std::min(steps_[d], sizes_[d] - index[d]);
}

Dims LoopKernel::StartOfTile(int64_t tile) const {
  Dims index(sizes_.size(), 0);
  for (int64_t d = kept_dims_ - 1; tile > 0; --d) {
    const int64_t count = CeilDiv(sizes_[d], steps_[d]);
    index[d] = tile % count * steps_[d];
    tile /= count;
  }
  return index;
}

void LoopKernel::RunTiles(std::byte* scratch, std::byte* const* buffers, int64_t begin,
                          int64_t end) const {
  const int rank = static_cast<int>(sizes_.size());
  Dims index = StartOfTile(begin);
  Prefetcher prefetcher;
  const bool prefetches = program_.prefetches() && !footprint_.empty();
  TileCall call{.scratch = scratch,
                .buffers = buffers,
                .index = index.data(),
                .prefetcher = prefetches ? &prefetcher : nullptr};
  Dims next = index;
  for (int64_t tile = begin; tile < end; ++tile) {
    call.reduced_before = 0;
    for (bool more = true; more; std::ranges::copy(next, index.begin())) {
      more = Advance(next.data(), kept_dims_, rank);
      if (!more) Advance(next.data(), 0, kept_dims_);
      if (prefetches) {
        prefetcher.Clear();
        footprint_.Queue(buffers, next.data(), Extent(next.data(), tiling_.row_dim),
                         Extent(next.data(), tiling_.col_dim), prefetcher);
      }
      call.rows = Extent(index.data(), tiling_.row_dim);
      call.cols = Extent(index.data(), tiling_.col_dim);
      RunTile(call);
      call.reduced_before += tiling_.reduces_rows ? call.rows : call.cols;
    }
  }
}

void LoopKernel::RunBlocksOfTile(const KernelContext& context, int64_t tile) const {
  const auto run = [&](std::byte* scratch, Range blocks) {
    Dims index = StartOfTile(tile);
    for (int64_t block = blocks.begin; block < blocks.end(); ++block) {
      index.back() = block * kReduceBlock;
      program_.Run({.scratch = scratch,
                    .buffers = context.buffers,
                    .index = index.data(),
                    .rows = Extent(index.data(), tiling_.row_dim),
                    .cols = Extent(index.data(), tiling_.col_dim),
                    .reduced_before = index.back(),
                    .block_results = context.shared_scratch});
    }
  };
  const int64_t last = (tiling_.reduced_size - 1) / kReduceBlock;
  context.workers.Run(tasks_, [&](Workers::Share& share) {
    for (int64_t task = 0; share.Next(task);) run(share.scratch(), EvenPiece(last, tasks_, task));
  });
  run(context.workers.own_scratch(), {last, 1});
}

void LoopKernel::RunTile(TileCall& call) const {
  const int64_t columns = masked_tail_ ? masked_tail_->Columns(call.index, call.rows) : call.cols;
  if (masked_tail_ && columns < call.cols) {
    TileCall shorter = call;
    shorter.cols = columns;
    if (program_.RunCutShort(shorter)) {
      return masked_tail_->Fill(call.buffers, call.index, call.rows, columns);
    }
  }
  program_.Run(call);
}

}  // namespace systola
