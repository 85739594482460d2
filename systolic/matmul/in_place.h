#pragma once

#include <cstddef>
#include <cstdint>

#include "systolic/vector/tile.h"
#include "tensor/element_type.h"

namespace systola {

// With more rows than this, packing the other operand pays.
inline constexpr int64_t kMostInPlaceRows = 4;

struct InPlaceProduct {
  const std::byte* streamed;  // One group of rows, in the widening format.
  int64_t rows;
  Tile matrix;  // f32 or bf16, with a row for each k.
  ElementType type;
  int64_t depth;
  int64_t cols;
  Tile sums;  // With room for whole panels.
};

// One pass of a few rows times a matrix that is read where it lies, such as a KV cache.
void MultiplyInPlace(const InPlaceProduct& product);

}  // namespace systola
