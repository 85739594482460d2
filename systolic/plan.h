#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "systolic/instruction_set.h"

// What a contraction's plan amounts to on the chip, in closed form. The stepped engine arrives at
// the same figures by doing it.
namespace systola::isa {

struct Extents {
  int64_t batch, m, n, k;
};

// The first core's share, which no other's exceeds.
Extents CoreSlice(const ContractionAxes& axes, const Plan& plan, const Chip& chip);

// A core's arrays work in waves. In each, every array takes one strip of a block: one batch, one
// array's width of n and one piece of the rows, through all of the block's k, a tile at a time.
struct Waves {
  int64_t row_pieces;  // As many as finish the block soonest.
  int64_t piece_rows;  // Padded.
  int64_t count;
};
Waves WavesOf(const Extents& block, const Chip& chip);

// Steps from the start of one tile's rows to the start of the next one's.
int64_t TilePeriod(int64_t rows, const Chip& chip);

// The arrays' steps from the first weight going in to the last sum coming out, if DMA keeps up.
double ArrayCycles(const ContractionAxes& axes, int passes, const Plan& plan, const Chip& chip);

// The vector memory that the blocks of a contraction fill on each core.
class Footprint {
 public:
  explicit Footprint(const Contraction& contraction);

  // Each load and store has a slot, or two if double-buffered, as large as the block along the axes
  // on which it varies. The sums have one more.
  double Bytes(const Plan& plan) const;

 private:
  struct Slot {
    int element_bytes;
    bool batch, m, n, k;
  };

  absl::InlinedVector<Slot, 8> slots_;
  int sum_bytes_;
};

// The vector memory that a loop's block fills for each of its points, without double buffering.
int64_t BytesPerPoint(const Loop& loop);

// A bit for each of the dimensions.
uint64_t MaskOf(const Dims& dims);

}  // namespace systola::isa
