#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// The innermost loops of a contraction on the array's arithmetic. One operand *streams*: its
// elements are broadcast. The other lies in *panels*, a few vectors wide, which run along k.
namespace systola {

// k is padded to whole chunks: with -0 in the streamed operand and +0 in the panels, because
// adding -0 changes no sum.
inline constexpr int64_t kChunk = 16;
inline constexpr int64_t kPanelLinesPerChunk = 2;
inline constexpr int kMaxMicroRows = 12;

// Which bf16 part of a float a pass takes: x is about kHigh + kMiddle + kLow.
enum Part : uint8_t { kHigh, kMiddle, kLow };

struct MicroCall {
  const std::byte* streamed;  // For each chunk, that chunk of each row.
  const std::byte* panels;
  int64_t panel_stride;  // In bytes.
  int64_t chunks;
  float* sums;
  int64_t sums_stride;  // In floats.
  bool accumulate;      // Whether the sums carry on, or start at +0.
  // With each chunk it prefetches kPanelLinesPerChunk lines from `next_panel` on, and the next
  // `lines_per_chunk` of a list. A burst of them between calls would stall.
  const std::byte* next_panel;
  const std::byte* const* lines = nullptr;
  int64_t lines_per_chunk = 0;
  float* widened = nullptr;  // Room for the panel's chunks as floats.
};

// For each row and column, sum = fma(streamed[row][k], panel[k][column], sum) for ascending k.
struct MicroKernel {
  void (*run)(const MicroCall&) = nullptr;
  int panels = 1;
};

// The free room after all the panels, for what a compact format cannot fit in a chunk's own place.
using Overflow = std::atomic<std::byte*>;

// From values of one type, which need not be aligned. Strides are in bytes.
struct Packing {
  // Writes `chunks` chunks of one row, `chunk_stride` apart.
  void (*row)(const std::byte* values, int64_t chunks, Part part, std::byte* out,
              int64_t chunk_stride);
  // Writes `depth` rows of panel_width values, in whole chunks.
  void (*panel)(const std::byte* values, int64_t stride, int64_t depth, Part part, std::byte* out,
                Overflow* overflow);
};

// A way to pack the operands, and the kernels that read it.
struct MatmulFormat {
  const char* name;
  int max_rows;
  int64_t panel_width;
  int64_t streamed_chunk_bytes;
  int64_t panel_chunk_bytes;
  int64_t most_overflow_bytes = 0;  // Of a chunk.

  Packing from_f32;
  Packing from_bf16;  // Only of the high part.
  // Of packed panels, unless they are compact.
  bool (*all_finite)(const std::byte* panels, int64_t bytes);

  // By their number of rows. Few rows take several panels at once, to keep enough sums in flight.
  std::array<MicroKernel, kMaxMicroRows + 1> wide;
  std::array<MicroKernel, kMaxMicroRows + 1> single;
  // Widening takes turns from the multipliers, so where many groups of rows go past a panel, the
  // first leaves it in `widened` for the rest. Null for a few rows, or with nothing to widen.
  std::array<MicroKernel, kMaxMicroRows + 1> widen_and_keep;
  std::array<MicroKernel, kMaxMicroRows + 1> from_widened;
};

// The formats of the best target that is enabled. The widening one multiplies with f32 FMA. The
// paired one takes two k at a time: with VDPBF16PS, or as two FMAs on a target without it.
const MatmulFormat& WideningFormat();
const MatmulFormat& PairedFormat();
bool HasPairInstruction();

}  // namespace systola
