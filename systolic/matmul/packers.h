#pragma once

#include <cstdint>
#include <string>

#include "systolic/kernels/matrix_program.h"
#include "systolic/matmul/matmul_plan.h"

// Each runs an operand's prologue a block at a time and packs the block while it is in the cache.
namespace systola {

struct PackingBlock {
  int64_t rows;
  int64_t cols;

  int64_t bytes() const { return rows * cols * 4; }
};

class RowPacker {
 public:
  RowPacker(const isa::Contraction& contraction, const MatmulPlan& plan);

  int64_t scratch_bytes() const { return block_.bytes() + prologue_.scratch_bytes(); }

  // For each part, for each group of rows, for each chunk, that of each row.
  void Pack(std::byte* scratch, std::byte* const* buffers, int64_t batch, Range rows,
            std::byte* out) const;
  void Prefetch(std::byte* const* buffers, int64_t batch, Range rows,
                Prefetcher& prefetcher) const {
    prologue_.Prefetch(buffers, batch, rows, {0, plan_.depth.size}, prefetcher);
  }

 private:
  void PackInPlace(std::byte* const* buffers, int64_t batch, Range rows, std::byte* out) const;
  void PackThroughScratch(std::byte* scratch, std::byte* const* buffers, int64_t batch, Range rows,
                          std::byte* out) const;

  const MatmulPlan& plan_;
  PackingBlock block_;
  MatrixProgram prologue_;
  // The whole chunks at the start of each row that are read where they lie, in runs.
  std::vector<int64_t> run_offsets_;
  int64_t run_chunks_ = 0;
};

class PanelPacker {
 public:
  PanelPacker(const isa::Contraction& contraction, const MatmulPlan& plan);

  int64_t scratch_bytes() const { return block_.bytes() + prologue_.scratch_bytes(); }
  // The columns that it takes at a time.
  int64_t block_cols() const { return block_.cols; }
  // As much of k as is worth a task. Pack starts at a multiple of it.
  int64_t slab_depth() const { return block_.rows * 16; }
  // Equal for two packers that make the same bytes of the same buffer.
  const std::string& cache_key() const { return cache_key_; }

  const MatrixProgram& prologue() const { return prologue_; }

  // `out` is the place of the first of those columns' panels, in the first part.
  void Pack(std::byte* scratch, std::byte* const* buffers, int64_t batch, Range depth, Range cols,
            std::byte* out, Overflow* overflow = nullptr) const;
  void Prefetch(std::byte* const* buffers, int64_t batch, Range cols,
                Prefetcher& prefetcher) const {
    prologue_.Prefetch(buffers, batch, {0, plan_.depth.size}, cols, prefetcher);
  }

 private:
  void PackBlock(std::byte* scratch, std::byte* const* buffers, int64_t batch, Range slab,
                 Range cols, std::byte* out, Overflow* overflow) const;

  const MatmulPlan& plan_;
  PackingBlock block_;
  MatrixProgram prologue_;
  std::string cache_key_;
};

}  // namespace systola
