#include "systolic/matmul/micro_kernel.h"

#include <algorithm>
#include <bit>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/matmul/micro_kernel.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/highway.h"
#include "systolic/matmul/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

constexpr int kMaxRows = kRegisters == 16 ? 6 : kMaxMicroRows;
// So few rows are bound by memory, and stream each panel from it once.
constexpr int kFewRows = kMaxRows / 3 * 2;

enum class Reading : uint8_t { kPacked, kWidenAndKeep, kFromWidened };

template <class Format, class From>
void PackPanel(const std::byte* values, int64_t stride, int64_t depth, Part part, std::byte* out,
               Overflow* /*overflow*/) {
  WithPart(part, [&](auto known) HWY_ATTR {
    for (int64_t k = 0; k < depth; k += 2) {
      Format::template PackTwoRows<From>(values + k * stride, values + (k + 1) * stride, known,
                                         reinterpret_cast<uint32_t*>(out) + k * kLanes);
    }
  });
}

bool AllFinite(const std::byte* panels, int64_t bytes) {
  const hn::Repartition<int16_t, DU> d;
  const auto exponent = hn::Set(d, 0x7f80);
  auto largest = hn::Zero(d);
  for (int64_t i = 0; i < bytes / 2; i += 2 * kLanes) {
    largest = hn::Max(largest, hn::And(LoadAt(d, panels, i), exponent));
  }
  return hn::AllTrue(d, hn::Lt(largest, exponent));
}

template <class Format, Reading kReading>
HWY_INLINE void ReadPanel(const uint32_t* panel, uint32_t* widened, VU& left, VU& right) {
  if constexpr (kReading == Reading::kFromWidened) {
    left = hn::LoadU(DU(), widened);
    right = hn::LoadU(DU(), widened + kLanes);
  } else {
    Format::Unpack(panel, left, right);
  }
  if constexpr (kReading == Reading::kWidenAndKeep) {
    hn::StoreU(left, DU(), widened);
    hn::StoreU(right, DU(), widened + kLanes);
  }
}

template <class Format, int kRows, int kPanels, Reading kReading = Reading::kPacked>
void Multiply(const MicroCall& call) {
  constexpr int kVectors = 2 * kPanels;
  constexpr int64_t kPanelWords = Format::kVectorsPerWord * kLanes;
  VF sums[kRows][kVectors];
  LoadSums(call, sums);
  const auto* streamed = reinterpret_cast<const uint32_t*>(call.streamed);
  const auto* panels = reinterpret_cast<const uint32_t*>(call.panels);
  auto* widened = reinterpret_cast<uint32_t*>(call.widened);
  const std::byte* const* lines = call.lines;
  const int64_t panel_stride = call.panel_stride / 4;
  for (int64_t chunk = 0; chunk < call.chunks; ++chunk) {
    for (int64_t i = 0; kRows > kFewRows && i < kPanelLinesPerChunk; ++i) {
      __builtin_prefetch(call.next_panel + 64 * (chunk * kPanelLinesPerChunk + i), 0, 2);
    }
    HWY_UNROLL(1)
    for (int64_t i = 0; i < call.lines_per_chunk; ++i) __builtin_prefetch(*lines++, 0, 2);
    HWY_UNROLL(4)
    for (int64_t k = 0; k < Format::kWordsPerChunk; ++k, panels += kPanelWords) {
      VU b[kVectors];
      HWY_UNROLL(4)
      for (int p = 0; p < kPanels; ++p) {
        if (kRows <= kFewRows && k * kPanelWords % 16 == 0) {
          for (int64_t i = 0; i < kPanelWords; i += 16)
            __builtin_prefetch(panels + p * panel_stride + kStreamAhead / 4 + i, 0, 2);
        }
        ReadPanel<Format, kReading>(panels + p * panel_stride, widened, b[2 * p], b[2 * p + 1]);
      }
      if (kReading != Reading::kPacked) widened += 2 * kLanes;
      HWY_UNROLL(12)
      for (int r = 0; r < kRows; ++r) {
        const VU a = hn::Set(DU(), streamed[r * Format::kWordsPerChunk + k]);
        HWY_UNROLL(8)
        for (int v = 0; v < kVectors; ++v) sums[r][v] = Format::MultiplyAdd(a, b[v], sums[r][v]);
      }
    }
    streamed += kRows * Format::kWordsPerChunk;
  }
  StoreSums(sums, call);
}

// As many as leave registers for the panels' own vectors, a streamed value and the mask.
constexpr int PanelsFor(unsigned rows) {
  // Sums this wide keep up with memory as it is, and it is fastest as one long stream.
  if (kLanes == 16) return 1;
  return rows == 1 ? 4 : std::min(4U, std::bit_floor((kRegisters - 2) / (2 * rows + 2)));
}

template <class Format, int kRows, Reading kReading>
constexpr MicroKernel SharingWidened() {
  if constexpr (std::is_same_v<Format, Widening> && kRows > kFewRows) {
    return {Multiply<Format, kRows, 1, kReading>};
  }
  return {};
}

template <class Format, int... kIndex>
constexpr MatmulFormat Describe(std::integer_sequence<int, kIndex...> /*rows_less_one*/) {
  return {.name = Format::kName,
          .max_rows = kMaxRows,
          .panel_width = 2 * kLanes,
          .streamed_chunk_bytes = 4 * Format::kWordsPerChunk,
          .panel_chunk_bytes = kChunk * 2 * kLanes * 2,
          .from_f32 = {PackRow<Format, FromF32>, PackPanel<Format, FromF32>},
          .from_bf16 = {PackRow<Format, FromBf16>, PackPanel<Format, FromBf16>},
          .all_finite = AllFinite,
          .wide = {MicroKernel(), MicroKernel{Multiply<Format, kIndex + 1, PanelsFor(kIndex + 1)>,
                                              PanelsFor(kIndex + 1)}...},
          .single = {MicroKernel(), MicroKernel{Multiply<Format, kIndex + 1, 1>}...},
          .widen_and_keep = {MicroKernel(),
                             SharingWidened<Format, kIndex + 1, Reading::kWidenAndKeep>()...},
          .from_widened = {MicroKernel(),
                           SharingWidened<Format, kIndex + 1, Reading::kFromWidened>()...}};
}

const MatmulFormat* FindFormat(bool paired) {
  constexpr auto kEachRowCount = std::make_integer_sequence<int, kMaxRows>();
  static constexpr MatmulFormat kWidening = Describe<Widening>(kEachRowCount);
  static constexpr MatmulFormat kPaired = Describe<Paired>(kEachRowCount);
  return paired ? &kPaired : &kWidening;
}

bool TargetHasPairInstruction() { return kPairInstruction; }

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {

HWY_EXPORT(FindFormat);
HWY_EXPORT(TargetHasPairInstruction);

const MatmulFormat& WideningFormat() { return *HWY_DYNAMIC_DISPATCH(FindFormat)(false); }
const MatmulFormat& PairedFormat() { return *HWY_DYNAMIC_DISPATCH(FindFormat)(true); }
bool HasPairInstruction() { return HWY_DYNAMIC_DISPATCH(TargetHasPairInstruction)(); }

}  // namespace systola
#endif
