// Loops over a tile for functions of single lanes. Included once per Highway target, for which the
// compiler vectorises those that it can.
#if defined(SYSTOLIC_VECTOR_LANEWISE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SYSTOLIC_VECTOR_LANEWISE_INL_H_
#undef SYSTOLIC_VECTOR_LANEWISE_INL_H_
#else
#define SYSTOLIC_VECTOR_LANEWISE_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "hwy/highway.h"
#include "systolic/vector/tile.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {

inline constexpr int64_t kLaneBlock = 256;

struct Immediates {
  std::array<int64_t, 2> values;

  ElementType type() const { return static_cast<ElementType>(values[0]); }
  int64_t argument() const { return values[1]; }
};

template <typename Lane>
HWY_INLINE Lane LaneAt(const std::byte* lanes, int64_t i) {
  Lane lane;
  std::memcpy(&lane, lanes + i * sizeof(Lane), sizeof(Lane));
  return lane;
}

// Gives an input a block of a row at a time, written out if it is uniform.
template <typename Lane>
class BlockReader {
 public:
  explicit BlockReader(const Tile& tile) : tile_(tile) {}

  HWY_INLINE const std::byte* Read(int64_t row, int64_t col, int64_t count) {
    if (!tile_.uniform) return tile_.row(row) + col * sizeof(Lane);
    if (col == 0 && (row == 0 || tile_.row_stride != 0)) {
      std::fill_n(repeated_, count, LaneAt<Lane>(tile_.row(row), 0));
    }
    return reinterpret_cast<const std::byte*>(repeated_);
  }

 private:
  Tile tile_;
  Lane repeated_[kLaneBlock];
};

// Calls `compute(out, count, inputs...)` for each block. As `out` is no part of the tile, it
// overlaps no input.
template <typename Out, typename Compute, typename... Reader>
HWY_INLINE void MapBlocks(const TileOp& op, Compute compute, Reader&&... readers) {
  Out out[kLaneBlock];
  for (int64_t row = 0; row < op.rows; ++row) {
    for (int64_t col = 0; col < op.cols; col += kLaneBlock) {
      const int64_t count = std::min(kLaneBlock, op.cols - col);
      compute(out, count, readers.Read(row, col, count)...);
      std::memcpy(op.out.row(row) + col * sizeof(Out), out, count * sizeof(Out));
    }
  }
}

template <typename Fn, typename Out, typename... In, size_t... kInput>
HWY_INLINE void MapLanes(const TileOp& op, std::index_sequence<kInput...> /*inputs*/) {
  const Immediates immediates{{op.immediates[0], op.immediates[1]}};
  const auto compute = [immediates](Out* out, int64_t count, auto... inputs) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      out[i] = static_cast<Out>(Fn()(immediates, LaneAt<In>(inputs, i)...));
    }
  };
  MapBlocks<Out>(op, compute, BlockReader<In>(op.in[kInput])...);
}

template <typename Fn, typename Out, typename... In>
void MapTileOfLanes(const TileOp& op) {
  MapLanes<Fn, Out, In...>(op, std::index_sequence_for<In...>());
}

// The tile function that applies a lambda, with no captures, to lanes of the types In.
template <typename Out, typename... In, typename Fn>
TileFunction Lanewise(Fn /*lambda*/) {
  return MapTileOfLanes<Fn, Out, In...>;
}

}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
