#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "systolic/vector/primitives.h"
#include "systolic/vector/tile_program.h"

namespace systola {

// Reduces tiles along their columns or their rows, in the order of tensor/reduction_order.h.
class Reduction {
 public:
  Reduction(const isa::VectorProgram& combiner, const Tiling& tiling);

  int64_t scratch_bytes() const { return scratch_bytes_; }

  // `operands` are the values, then their initial values. `state` carries over between the calls
  // for one set of results, of which the first has `before` = 0.
  // `block_results` is as in TileCall, and has block_result_bytes() for each block.
  void Accumulate(std::byte* state, std::span<const Tile> operands, int64_t rows, int64_t cols,
                  int64_t before, std::byte* block_results = nullptr) const;
  int64_t block_result_bytes() const { return std::ssize(variables_) * VariableBytes(); }
  // Contiguous, with a lane for each row or column that is kept.
  Tile Result(std::byte* state, int64_t variable) const;

  // Whether it is an f32 sum, maximum or minimum along the columns.
  bool is_plain() const { return whole_rows_ != nullptr; }
  // Of a plain one: whether a lane that has taken in a row's last value would stay as it is if it
  // took that value again.
  bool IgnoresRepeats(Tile values, int64_t rows, int64_t cols) const;

 private:
  using Tiles = absl::InlinedVector<Tile, 8>;

  struct Variable {
    Primitive copy;
    int64_t lanes_offset;
    int64_t result_offset;
  };

  int64_t VariableBytes() const { return tiling_.max_rows * LaneBytes(ElementType::kF64); }
  Tiles BlockResult(std::byte* block_results, int64_t block) const;
  // Starts `results` as the initial values, followed by the first `blocks` that were set aside.
  void Start(std::byte* state, std::span<const Tile> initial, const Tiles& results, int64_t kept,
             std::byte* block_results, int64_t blocks) const;
  // Blocks that end among the values are combined into `results`, or the only one replaces them.
  void TakeIn(std::byte* state, std::span<const Tile> values, const Tiles& results, bool replaces,
              int64_t count, int64_t kept, int64_t before) const;
  // Each tile from position `start` along the reduced axis.
  Tiles From(std::span<const Tile> tiles, int64_t start) const;
  // Both work on `count` positions along the reduced axis and `kept` along the other.
  void Copy(std::span<const Tile> from, const Tiles& to, int64_t count, int64_t kept) const;
  void Combine(std::byte* state, const Tiles& into, const Tiles& others, int64_t count,
               int64_t kept) const;
  // Leaves the block's result in the first lane.
  void CombineLanes(std::byte* state, const Tiles& lanes, int64_t filled, int64_t kept) const;

  Tiling tiling_;
  int64_t lane_count_;
  TileProgram combiner_;
  TileFunction whole_rows_ = nullptr;  // Does it all, for the common combiners.
  bool adds_ = false;
  std::vector<Variable> variables_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace systola
