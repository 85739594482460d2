#pragma once

#include <cstdint>
#include <optional>

#include "systolic/matmul/multiply.h"
#include "systolic/matmul/packers.h"
#include "systolic/matmul/panel_cache.h"

namespace systola {

// A contraction with an f32 accumulator, on the array's arithmetic.
class MatmulKernel final : public HostKernel {
 public:
  struct Worker {
    std::byte* scratch;
    std::byte* const* buffers;
    const std::byte* all_panels;  // From PreparePanels.
    // What its scratch holds.
    int64_t packed_batch = -1;
    int64_t packed_row_block = -1;
    std::optional<bool> panels_are_finite;
    Prefetcher prefetcher;
  };

  MatmulKernel(const isa::Contraction& contraction, const HostPlanning& planning,
               std::optional<MatmulPlan::RowBlocks> imposed = std::nullopt);

  int64_t scratch_bytes() const override { return scratch_bytes_; }
  int64_t shared_scratch_bytes() const override;
  absl::Status Run(const KernelContext& context) override;

  // For a caller that shares out the work itself.
  const MatmulPlan& plan() const { return plan_; }
  // Null if each worker packs its own, or none does.
  const std::byte* PreparePanels(const KernelContext& context);
  // Blocks are counted over all the batches. It may leave out the columns from `columns` on.
  void RunRowBlock(Worker& worker, int64_t row_block, int64_t columns) const;

 private:
  struct Task {
    int64_t row_block;
    int64_t batch;
    Range rows;
    Range cols;
  };

  int64_t AllPanelBytes() const { return plan_.batch.size * plan_.batch_panel_bytes(); }
  bool PacksOwnPanels() const;
  int64_t PanelOffset(Range cols) const;
  void PackAllPanels(const KernelContext& context, std::byte* out) const;
  const std::byte* PanelsFor(Worker& worker, const Task& task) const;
  Task TaskAt(int64_t number) const;
  void RunTask(Worker& worker, const Task& task, const Task& next) const;
  void MultiplyPanels(Worker& worker, const Task& task, const Task& next, Tile sums,
                      bool stores_itself) const;
  void PrefetchOperands(Worker& worker, const Task& task) const;
  bool PanelsAreFinite(Worker& worker) const;

  MatmulPlan plan_;
  RowPacker row_packer_;
  PanelPacker panel_packer_;
  int64_t block_cols_;
  int64_t sums_stride_;
  MatrixProgram epilogue_;

  int64_t scratch_bytes_ = 0;
  int64_t streamed_offset_;
  int64_t sums_offset_;
  int64_t widened_offset_;
  int64_t panels_offset_;

  PanelCache panel_cache_;
};

}  // namespace systola
