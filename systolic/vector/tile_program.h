#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "systolic/executable.pb.h"
#include "systolic/vector/prefetcher.h"
#include "systolic/vector/tile.h"
#include "tensor/shape.h"

namespace systola {

// How an index space is cut into tiles.
struct Tiling {
  static constexpr int kNone = -1;

  // The dimensions along which a tile's rows and its columns run.
  int row_dim = kNone;
  int col_dim = kNone;
  int64_t max_rows = 1;
  int64_t max_cols = 1;
  // The trailing dimensions that are reduced, and how many points they have.
  int reduced_dims = 0;
  int64_t reduced_size = 1;
  // Whether it is the rows, not the columns, that run along a reduced dimension.
  bool reduces_rows = false;
};

struct TileCall {
  std::byte* scratch = nullptr;
  std::byte* const* buffers = nullptr;
  const int64_t* index = nullptr;  // The tile's first point.
  int64_t rows = 1;
  int64_t cols = 1;
  const Tile* arguments = nullptr;
  const Tile* results = nullptr;
  // A reduction may take several calls, in order: this counts the points that came before.
  int64_t reduced_before = 0;
  // If set, each call is for one block of the columns. The last block comes last, and takes in what
  // the others, in any order and on any thread, have left here.
  std::byte* block_results = nullptr;
  // If set, what it holds is fetched between the ops.
  Prefetcher* prefetcher = nullptr;
};

struct StripCall;
struct TileStep;

// A vector program made ready for one tiling and the current SIMD target. It runs a tile at
// a time, chains SIMD ops through registers, computes a value that is the same along rows or
// columns only once for them, and reads and writes buffers in place where their elements already
// are lanes.
class TileProgram {
 public:
  TileProgram(const isa::VectorProgram& program, const Tiling& tiling,
              std::span<const isa::VectorProgram* const> combiners = {});
  TileProgram(TileProgram&&) noexcept;
  ~TileProgram();

  // What each caller lends to Run, aligned to a cache line.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  int64_t block_results_bytes() const;
  // Whether Run has any use for a prefetcher.
  bool prefetches() const { return strip_ops_ > 0; }
  void Run(const TileCall& call) const { RunSteps(call, /*cut_short=*/false); }

  // For whole rows, of which the caller knows that every column past `call.cols` would repeat the
  // last kReduceLanes. Fails, having written nothing, if a reduction would change with them.
  bool MayCutRowsShort() const;
  bool RunCutShort(const TileCall& call) const { return RunSteps(call, /*cut_short=*/true); }

 private:
  bool RunSteps(const TileCall& call, bool cut_short) const;

  Tiling tiling_;
  std::vector<TileStep> steps_;
  int64_t scratch_bytes_ = 0;
  void (*run_strips_)(const StripCall&);
  int64_t strip_ops_ = 0;  // In all its chains.
};

// The tiling for a combiner or a comparator, whose inputs and outputs are all the caller's tiles.
inline Tiling FreeTiling(int64_t max_rows, int64_t max_cols) {
  return {.max_rows = max_rows, .max_cols = max_cols};
}

}  // namespace systola
