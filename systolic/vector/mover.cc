#include "systolic/vector/mover.h"

#include <algorithm>
#include <cstring>

namespace systola {
namespace {

// Narrow types pass through a block of this size on the stack.
constexpr int64_t kStagedRun = 128;
constexpr int64_t kStagedRuns = 16;

int64_t OffsetAt(const std::byte* offsets, int64_t i) {
  int64_t offset = 0;
  if (offsets != nullptr) std::memcpy(&offset, offsets + i * sizeof(offset), sizeof(offset));
  return offset;
}

// Calls `move` with the width as a constant, so that each memcpy is one instruction.
template <typename Move>
void WithWidth(int64_t bytes, Move move) {
  switch (bytes) {
    case 1:
      return move(std::integral_constant<size_t, 1>());
    case 2:
      return move(std::integral_constant<size_t, 2>());
    case 4:
      return move(std::integral_constant<size_t, 4>());
    default:
      return move(std::integral_constant<size_t, 8>());
  }
}

const std::byte* OffsetsFrom(const std::byte* offsets, int64_t start) {
  return offsets != nullptr ? offsets + start * sizeof(int64_t) : nullptr;
}

// Both move elements between a contiguous run and places that are `stride` apart, plus any offsets.
// The lambdas take copies, which a store of bytes would otherwise make them read again.
void Collect(int64_t bytes, const std::byte* from, int64_t stride, const std::byte* offsets,
             std::byte* run, int64_t count) {
  WithWidth(bytes, [=](auto width) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(run + i * width, from + (i * stride + OffsetAt(offsets, i)), width);
    }
  });
}

void Deal(int64_t bytes, const std::byte* run, std::byte* to, int64_t stride,
          const std::byte* offsets, int64_t count) {
  WithWidth(bytes, [=](auto width) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t offset = OffsetAt(offsets, i);
      if (offset != kSkippedOffset) std::memcpy(to + (i * stride + offset), run + i * width, width);
    }
  });
}

}  // namespace

Mover::Mover(ElementType type)
    : type_(type),
      element_bytes_(ByteWidth(type)),
      lane_bytes_(LaneBytes(type)),
      simd_(SimdMovesFor(type)) {}

bool Mover::ShouldTranspose(MemoryBlock memory, int64_t rows, int64_t cols) const {
  return memory.row_stride == element_bytes_ && lane_bytes_ == 4 && rows >= 4 && cols >= 4;
}

void Mover::Load(MemoryBlock from, Tile to, int64_t rows, int64_t cols) const {
  const bool contiguous = from.col_stride == element_bytes_ || cols == 1;
  if (!contiguous && ShouldTranspose(from, rows, cols)) return LoadTransposed(from, to, rows, cols);
  for (int64_t r = 0; r < rows; ++r) {
    const std::byte* row = from.data + r * from.row_stride;
    if (contiguous) {
      simd_.widen(row, to.row(r), cols, type_);
    } else {
      LoadElements(row, from.col_stride, nullptr, to.row(r), cols);
    }
  }
}

void Mover::Store(Tile from, MemoryBlock to, int64_t rows, int64_t cols) const {
  const bool contiguous = to.col_stride == element_bytes_ || cols == 1;
  if (!contiguous && ShouldTranspose(to, rows, cols)) return StoreTransposed(from, to, rows, cols);
  for (int64_t r = 0; r < rows; ++r) {
    std::byte* row = to.data + r * to.row_stride;
    if (contiguous) {
      simd_.narrow(from.row(r), row, cols, type_);
    } else {
      StoreElements(from.row(r), row, to.col_stride, nullptr, cols);
    }
  }
}

void Mover::Gather(MemoryBlock from, Tile offsets, Tile to, int64_t rows, int64_t cols) const {
  if (offsets.uniform && offsets.row_stride == 0) {
    from.data += OffsetAt(offsets.data, 0);
    return Load(from, to, rows, cols);
  }
  for (int64_t r = 0; r < rows; ++r) {
    std::byte* row = from.data + r * from.row_stride;
    if (offsets.uniform) {
      Load({row + OffsetAt(offsets.row(r), 0), 0, from.col_stride}, {to.row(r)}, 1, cols);
    } else {
      LoadElements(row, from.col_stride, offsets.row(r), to.row(r), cols);
    }
  }
}

void Mover::Scatter(Tile from, Tile offsets, MemoryBlock to, int64_t rows, int64_t cols) const {
  for (int64_t r = 0; r < rows; ++r) {
    std::byte* row = to.data + r * to.row_stride;
    if (!offsets.uniform) {
      StoreElements(from.row(r), row, to.col_stride, offsets.row(r), cols);
    } else if (const int64_t offset = OffsetAt(offsets.row(r), 0); offset != kSkippedOffset) {
      Store({from.row(r)}, {row + offset, 0, to.col_stride}, 1, cols);
    }
  }
}

void Mover::LoadTransposed(MemoryBlock from, Tile to, int64_t rows, int64_t cols) const {
  if (element_bytes_ == 4) {
    return simd_.transpose(from.data, from.col_stride, to.data, to.row_stride, cols, rows);
  }
  alignas(64) std::byte staged[kStagedRuns][kStagedRun * 4];
  for (int64_t c = 0; c < cols; c += kStagedRuns) {
    for (int64_t r = 0; r < rows; r += kStagedRun) {
      const int64_t runs = std::min(kStagedRuns, cols - c);
      const int64_t length = std::min(kStagedRun, rows - r);
      for (int64_t i = 0; i < runs; ++i) {
        simd_.widen(from.data + (c + i) * from.col_stride + r * element_bytes_, staged[i], length,
                    type_);
      }
      simd_.transpose(reinterpret_cast<std::byte*>(staged), sizeof(staged[0]), to.row(r) + c * 4,
                      to.row_stride, runs, length);
    }
  }
}

void Mover::StoreTransposed(Tile from, MemoryBlock to, int64_t rows, int64_t cols) const {
  if (element_bytes_ == 4) {
    return simd_.transpose(from.data, from.row_stride, to.data, to.col_stride, rows, cols);
  }
  alignas(64) std::byte staged[kStagedRuns][kStagedRun * 4];
  for (int64_t c = 0; c < cols; c += kStagedRuns) {
    for (int64_t r = 0; r < rows; r += kStagedRun) {
      const int64_t runs = std::min(kStagedRuns, cols - c);
      const int64_t length = std::min(kStagedRun, rows - r);
      simd_.transpose(from.row(r) + c * 4, from.row_stride, reinterpret_cast<std::byte*>(staged),
                      sizeof(staged[0]), length, runs);
      for (int64_t i = 0; i < runs; ++i) {
        simd_.narrow(staged[i], to.data + (c + i) * to.col_stride + r * element_bytes_, length,
                     type_);
      }
    }
  }
}

void Mover::LoadElements(const std::byte* from, int64_t stride, const std::byte* offsets,
                         std::byte* to, int64_t count) const {
  if (element_bytes_ == lane_bytes_) {
    return Collect(element_bytes_, from, stride, offsets, to, count);
  }
  alignas(64) std::byte staged[kStagedRun * 2];
  for (int64_t start = 0; start < count; start += kStagedRun) {
    const int64_t length = std::min(kStagedRun, count - start);
    Collect(element_bytes_, from + start * stride, stride, OffsetsFrom(offsets, start), staged,
            length);
    simd_.widen(staged, to + start * lane_bytes_, length, type_);
  }
}

void Mover::StoreElements(const std::byte* from, std::byte* to, int64_t stride,
                          const std::byte* offsets, int64_t count) const {
  if (element_bytes_ == lane_bytes_) return Deal(element_bytes_, from, to, stride, offsets, count);
  alignas(64) std::byte staged[kStagedRun * 2];
  for (int64_t start = 0; start < count; start += kStagedRun) {
    const int64_t length = std::min(kStagedRun, count - start);
    simd_.narrow(from + start * lane_bytes_, staged, length, type_);
    Deal(element_bytes_, staged, to + start * stride, stride, OffsetsFrom(offsets, start), length);
  }
}

}  // namespace systola
