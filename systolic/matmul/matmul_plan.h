#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "systolic/instruction_set.h"
#include "systolic/kernels/host_kernel.h"
#include "systolic/matmul/micro_kernel.h"
#include "systolic/range.h"

namespace systola {

// Where a worker finds the panels.
enum class PanelSource : uint8_t {
  kCached,    // With their buffer, from one run to the next: weights.
  kShared,    // Packed by all workers first.
  kPerBatch,  // Packed by each worker for the batch that it is on.
  kPerTask,   // Packed by each worker for its block: they are used once, or too large to keep.
  kInPlace,   // Not packed, as only a few rows go past them.
};

// The host's way through a contraction. Either operand may be the one that streams, since a
// product's bits do not depend on the order of its factors.
struct MatmulPlan {
  // From a kernel that takes the rows through other steps too, and shares them out itself.
  struct RowBlocks {
    bool swapped;
    int64_t rows;
  };

  MatmulPlan(const isa::Contraction& contraction, const HostPlanning& planning,
             const MatmulFormat& chosen_format, std::optional<RowBlocks> imposed);

  struct Pass {
    Part streamed;
    Part panels;
  };

  const MatmulFormat* format;
  bool swapped;  // Whether it is the rhs that streams.
  isa::Axis batch, rows, cols, depth;
  absl::InlinedVector<Pass, 6> passes;
  int parts;
  PanelSource panel_source;
  int cached_buffer;  // For kCached.

  int64_t chunks;       // Along k.
  int64_t panel_count;  // Of one batch.
  // A task is one batch, one block of rows and one of panels. It goes along k in blocks of chunks.
  int64_t row_blocks;
  int64_t max_block_rows;
  int64_t block_panels;
  int64_t col_blocks;
  int64_t block_chunks;
  int64_t threads;  // As many as have enough work.

  int64_t panel_bytes() const { return chunks * format->panel_chunk_bytes; }
  int64_t batch_panel_bytes() const { return parts * panel_count * panel_bytes(); }
  // Of the panels that lie together wherever they are packed.
  int64_t packed_panels() const {
    return panel_source == PanelSource::kPerTask ? block_panels : panel_count;
  }
  int64_t part_bytes() const { return packed_panels() * panel_bytes(); }
  int64_t row_bytes() const { return chunks * format->streamed_chunk_bytes; }
  Range RowsOf(int64_t row_block) const { return EvenPiece(rows.size, row_blocks, row_block); }
  // It pays from four full groups of rows, and then none is too short for those kernels.
  bool WidensOnce(int64_t block_rows) const {
    return format->from_widened[format->max_rows].run != nullptr &&
           block_rows >= 4 * format->max_rows;
  }
  int64_t widened_bytes() const {
    return WidensOnce(max_block_rows) ? 2 * block_chunks * format->panel_chunk_bytes : 0;
  }
  // It takes a look through the panels, which pays only if many rows go past them.
  bool may_skip_zeros() const {
    return panel_source == PanelSource::kPerBatch && parts == 1 && chunks >= 4 &&
           rows.size > 2 * format->max_rows;
  }

 private:
  int64_t ChooseRowBlocks() const;
  void ChoosePanelBlocks();
};

}  // namespace systola
