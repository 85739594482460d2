#pragma once

#include <cstdint>

#include "systolic/matmul/matmul_plan.h"
#include "systolic/vector/prefetcher.h"
#include "systolic/vector/tile.h"

// The loops round the micro-kernel.
namespace systola {

// One task's packed operands and sums.
struct MatmulBlock {
  const std::byte* streamed;
  int64_t rows;
  const std::byte* panels;  // The first of the block, in the first part.
  int64_t panel_count;
  // With several passes, there is room for as many again after the plan's most rows.
  Tile sums;
  float* widened;  // The plan's widened_bytes.
  Prefetcher* prefetcher;
};

// The rows of a block go through the micro-kernel in groups of nearly equal height.
inline int64_t GroupCount(const MatmulPlan& plan, int64_t rows) {
  return CeilDiv(rows, plan.format->max_rows);
}

void Multiply(const MatmulPlan& plan, const MatmulBlock& block);

// Whether the first group of rows ends in a chunk of zeros or the last starts with one, as where a
// causal mask has been.
bool HasZeroEnds(const MatmulPlan& plan, const MatmulBlock& block);
// The same bits as Multiply, if there is one pass and the panels are finite.
void MultiplySkippingZeros(const MatmulPlan& plan, const MatmulBlock& block);

}  // namespace systola
