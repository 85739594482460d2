#pragma once

#include <cstdint>
#include <span>

#include "systolic/vector/prefetcher.h"
#include "systolic/vector/simd_ops.h"
#include "systolic/vector/tile.h"

// Runs a chain of ops over a tile a strip at a time. A strip is a few vectors, and stays in
// registers from each op to the next: as a pass of its own, a cheap op is bound by its stores.
namespace systola {

inline constexpr int kMaxStripOps = 96;
inline constexpr int kStripSpills = 16;

struct StripOp {
  enum Kind : uint8_t { kLoad, kLoadBf16, kStore, kStoreBf16, kCompute };

  // Where an operand is, other than the one in registers.
  struct Place {
    enum Kind : uint8_t { kNone, kTile, kSpill };

    Kind kind = kNone;
    int number = 0;
  };

  Kind kind;
  SimdOp op = SimdOp::kCopy;
  int held = 0;  // Which of the op's operands is in registers.
  uint32_t immediate = 0;
  std::array<Place, 2> places;
};

struct StripCall {
  std::span<const StripOp> ops;
  const Tile* tiles;
  int64_t rows;
  int64_t cols;
  Prefetcher* prefetcher;  // May be null.
  int64_t lines_to_fetch;
};
using StripFunction = void (*)(const StripCall&);

// For the best target that is enabled.
StripFunction SimdStripFunction();

}  // namespace systola
