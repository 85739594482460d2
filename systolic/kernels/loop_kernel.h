#pragma once

#include <cstdint>
#include <optional>

#include "systolic/kernels/footprint.h"
#include "systolic/kernels/host_kernel.h"
#include "systolic/kernels/masked_tail.h"
#include "systolic/range.h"

namespace systola {

class LoopKernel final : public HostKernel {
 public:
  LoopKernel(const isa::Loop& loop, const HostPlanning& planning);

  int64_t scratch_bytes() const override { return program_.scratch_bytes(); }
  int64_t shared_scratch_bytes() const override {
    return shares_blocks_ ? program_.block_results_bytes() : 0;
  }
  absl::Status Run(const KernelContext& context) override;

  // Only if its tiling HoldsWholeRows. These two count rows over all the kept dimensions.
  void RunRows(std::byte* scratch, std::byte* const* buffers, Range rows) const;
  // No column from this one on has any effect on those rows' results.
  int64_t ColumnsNeeded(Range rows) const;

 private:
  // Steps dimensions [begin, end) of `index` to the next tile; false after the last.
  bool Advance(int64_t* index, int begin, int end) const;
  int64_t Extent(const int64_t* index, int d) const;
  // Calls `visit(index, rows)` for each tile.
  template <typename Visit>
  void ForEachTileOf(Range rows, Visit visit) const;
  // Tiles are numbered over the kept dimensions: each takes in the whole of the reduced ones.
  Dims StartOfTile(int64_t tile) const;
  void RunTiles(std::byte* scratch, std::byte* const* buffers, int64_t begin, int64_t end) const;
  void RunBlocksOfTile(const KernelContext& context, int64_t tile) const;
  void RunTile(TileCall& call) const;

  Dims sizes_;
  Dims steps_;
  int kept_dims_;
  Tiling tiling_;
  TileProgram program_;
  Footprint footprint_;
  std::optional<MaskedTail> masked_tail_;
  int64_t tiles_ = 1;
  int64_t tasks_ = 1;
  bool is_one_tile_;
  // With fewer tiles than threads, the tasks are runs of the blocks of a long reduction.
  bool shares_blocks_ = false;
};

}  // namespace systola
