#include "systolic/stepped/grid.h"

#include <algorithm>
#include <utility>

#include "tensor/buffer.h"
#include "tensor/shape.h"

namespace systola::stepped {

Grid::Grid(const Chip& chip, ElementType type, int64_t depth, int64_t width)
    : functions_(CellFunctionsFor(type)),
      lane_bytes_(LaneBytes(type)),
      columns_(chip.mxu_columns()),
      second_buffer_(chip.weight_double_buffering()),
      overlap_(chip.overlap_tiles()) {
  // Each row has a line before it for the left latch, and each plane a row for the top latches.
  const int64_t stride = RoundUp(width * lane_bytes_, kCacheLine) + kCacheLine;
  const int64_t plane_bytes = (depth + 1) * stride;
  registers_.resize(4 * plane_bytes + kCacheLine);
  const auto misalignment = reinterpret_cast<uintptr_t>(registers_.data()) % kCacheLine;
  const auto plane = [&](int p) {
    return Tile{&registers_[p * plane_bytes + stride + 2 * kCacheLine - misalignment], stride};
  };
  cells_ = {plane(0), plane(second_buffer_ ? 1 : 0), plane(2), plane(3), chip.mxu_rows()};
}

void Grid::LoadWeights(Matrix weights) {
  const WeightFlow flow{weights.tile(), weights.rows, weights.cols};
  loads_.push_back({std::move(weights), flow});
  pending_ = flow.width;
  loading_ = cells_.rows;
}

void Grid::StreamRows(Matrix activations, int64_t padded_rows, Tile sums_in, Tile sums_out) {
  const int64_t width = *std::exchange(pending_, std::nullopt);
  std::optional<Matrix> result;
  if (sums_out.data == nullptr)
    sums_out = result.emplace(activations.rows, width, lane_bytes_).tile();
  const RowFlow flow{activations.tile(), sums_in,          sums_out,
                     activations.rows,   activations.cols, width};
  streams_.push_back({std::move(activations), std::move(result), flow, padded_rows});
  busy_ = padded_rows + (overlap_ ? 0 : crossing());
}

// Older flows are further right and further down, so in this order each cell is read before it is
// written. In particular a cell takes its next weight before the one after that shifts in.
void Grid::Step() {
  for (Stream& stream : streams_) {
    functions_.step_rows(cells_, stream.flow);
    ++stream.flow.age;
  }
  for (Load& load : loads_) {
    functions_.shift_weights(cells_, load.flow);
    ++load.flow.age;
  }
  loading_ = std::max<int64_t>(loading_ - 1, 0);
  busy_ = std::max<int64_t>(busy_ - 1, 0);
  std::erase_if(
      loads_, [&](const Load& load) { return load.flow.age == cells_.rows + load.flow.width - 1; });
  if (drained() || streams_[0].flow.age < streams_[0].padded_rows + crossing()) return;
  if (streams_[0].result) results_.push_back(*std::move(streams_[0].result));
  streams_.pop_front();
}

Matrix Grid::TakeResult() {
  Matrix result = std::move(results_.front());
  results_.pop_front();
  return result;
}

}  // namespace systola::stepped
