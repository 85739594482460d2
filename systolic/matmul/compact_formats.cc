#include "systolic/matmul/compact_formats.h"

#include <algorithm>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/matmul/compact_formats.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/highway.h"
#include "systolic/matmul/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

using DB = hn::Repartition<uint8_t, DU>;
using VB = hn::Vec<DB>;

// On every target, so that one row has enough sums in flight and still reads a single stream.
constexpr int64_t kWidth = 32;
constexpr int kSumVectors = kWidth / kLanes;
constexpr int kMaxRows = kRegisters / 2 / kSumVectors;
constexpr int64_t kVectorBytes = 4 * kLanes;
constexpr int64_t kPlainChunkBytes = kChunk * kWidth * 2;

template <int kRows>
using Sums = VF[kRows][kSumVectors];

HWY_INLINE void Prefetch(const std::byte* first, int64_t bytes) {
  HWY_UNROLL(16)
  for (int64_t i = 0; i < bytes; i += 64) __builtin_prefetch(first + i, 0, 2);
}

HWY_INLINE void StoreAt(VB bytes, std::byte* out, int64_t vector) {
  hn::StoreU(bytes, DB(), reinterpret_cast<uint8_t*>(out) + vector * kVectorBytes);
}

// A chunk is a header, and then three vectors for every four of the plain format: two of lower
// bytes, and one of nibbles. A nibble is a sign and one of eight magnitudes of the upper byte: the
// chunk's least, or one of the seven after `base`. That spans 14 binades.
template <class Format>
struct TwelveBits {
  using Plain = Format;
  static constexpr int64_t kBodyBytes = kPlainChunkBytes / 4 * 3;
  static constexpr int64_t kChunkBytes = sizeof(int32_t) + kBodyBytes;
  static constexpr int64_t kOverflowBytes = kPlainChunkBytes - kBodyBytes;
  static constexpr int kQuads = kPlainChunkBytes / kVectorBytes / 4;

  // `base` and the least magnitude, a byte each. Or, negated, how far away the overflow is.
  static HWY_INLINE int32_t HeaderOf(const std::byte* chunk) {
    int32_t header;
    std::memcpy(&header, chunk, sizeof(header));
    return header;
  }

  // The inverse of interleaving the lower and the upper bytes.
  static HWY_INLINE void Split(const std::byte* plain, int pair, VB& lower, VB& upper) {
    const hn::Repartition<uint64_t, DB> halves;
    const VB order =
        hn::Dup128VecFromValues(DB(), 0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
    const auto sorted = [&](int64_t vector) HWY_ATTR {
      return hn::BitCast(halves,
                         hn::TableLookupBytes(LoadAt(DB(), plain, vector * kVectorBytes), order));
    };
    lower = hn::BitCast(DB(), hn::InterleaveLower(halves, sorted(2 * pair), sorted(2 * pair + 1)));
    upper = hn::BitCast(DB(), hn::InterleaveUpper(halves, sorted(2 * pair), sorted(2 * pair + 1)));
  }

  // Gives the header, or -1 if some magnitude has no nibble.
  static HWY_INLINE int32_t Compress(const std::byte* plain, std::byte* body) {
    const DB d;
    const VB unsigned_part = hn::Set(d, 0x7f);
    VB upper[2 * kQuads];
    VB most = hn::Set(d, 7);
    VB least = unsigned_part;
    for (int pair = 0; pair < 2 * kQuads; ++pair) {
      VB lower;
      Split(plain, pair, lower, upper[pair]);
      StoreAt(lower, body, pair / 2 * 3 + pair % 2);
      most = hn::Max(most, hn::And(upper[pair], unsigned_part));
      least = hn::Min(least, hn::And(upper[pair], unsigned_part));
    }
    const VB base = hn::Sub(hn::MaxOfLanes(d, most), hn::Set(d, 7));
    least = hn::MinOfLanes(d, least);
    auto fits = hn::Eq(base, base);
    const auto nibbles = [&](VB bytes) HWY_ATTR {
      const VB magnitude = hn::And(bytes, unsigned_part);
      fits = hn::And(fits, hn::Or(hn::Gt(magnitude, base), hn::Eq(magnitude, least)));
      return hn::Or(hn::SaturatedSub(magnitude, base),
                    hn::ShiftRight<4>(hn::AndNot(unsigned_part, bytes)));
    };
    for (int quad = 0; quad < kQuads; ++quad) {
      StoreAt(hn::Or(nibbles(upper[2 * quad]), hn::ShiftLeft<4>(nibbles(upper[2 * quad + 1]))),
              body, 3 * quad + 2);
    }
    return hn::AllTrue(d, fits) ? hn::GetLane(base) | hn::GetLane(least) << 8 : -1;
  }

  template <class From>
  static void PackChunk(const std::byte* values, int64_t stride, std::byte* out,
                        Overflow& overflow) {
    HWY_ALIGN uint32_t words[kPlainChunkBytes / 4];
    uint32_t* next = words;
    for (int64_t k = 0; k < kChunk; k += 2) {
      for (int64_t column = 0; column < kWidth; column += 2 * kLanes, next += 2 * kLanes) {
        const std::byte* const first = values + k * stride + column * From::kBytes;
        Format::template PackTwoRows<From>(first, first + stride, kHigh, next);
      }
    }
    const auto* const plain = reinterpret_cast<const std::byte*>(words);
    int32_t header = Compress(plain, out + sizeof(header));
    if (header < 0) {
      std::byte* const rest = overflow.fetch_add(kOverflowBytes, std::memory_order_relaxed);
      std::memcpy(out + sizeof(header), plain, kBodyBytes);
      std::memcpy(rest, plain + kBodyBytes, kOverflowBytes);
      header = static_cast<int32_t>((out - rest) / 4);
    }
    std::memcpy(out, &header, sizeof(header));
  }

  // `pair` counts what PackTwoRows wrote.
  template <int kRows>
  static HWY_INLINE void MultiplyPair(const uint32_t* streamed, int pair, VU first, VU second,
                                      Sums<kRows>& sums) {
    constexpr int kSteps = 2 / Format::kVectorsPerWord;
    const int k = pair / (kSumVectors / 2) * kSteps;
    const int v = pair % (kSumVectors / 2) * 2;
    HWY_UNROLL(2)
    for (int step = 0; step < kSteps; ++step) {
      VU left = first;
      VU right = second;
      if constexpr (kSteps == 2) Format::Widen(step == 0 ? first : second, left, right);
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        const VU a = hn::Set(DU(), streamed[r * Format::kWordsPerChunk + k + step]);
        sums[r][v] = Format::MultiplyAdd(a, left, sums[r][v]);
        sums[r][v + 1] = Format::MultiplyAdd(a, right, sums[r][v + 1]);
      }
    }
  }

  template <int kRows>
  static HWY_INLINE void MultiplyChunk(const uint32_t* streamed, const std::byte* chunk,
                                       int64_t chunks_left, Sums<kRows>& sums) {
    constexpr int64_t kOverflowAhead = 2;
    if (chunks_left > kOverflowAhead) {
      const std::byte* const later = chunk + kOverflowAhead * kChunkBytes;
      if (HWY_UNLIKELY(HeaderOf(later) < 0)) Prefetch(OverflowOf(later), kOverflowBytes + 1);
    }
    const int32_t header = HeaderOf(chunk);
    const std::byte* const body = chunk + sizeof(header);
    __builtin_prefetch(chunk + kStreamAhead, 0, 2);
    if (HWY_UNLIKELY(header < 0)) {
      Prefetch(body + kStreamAhead, kBodyBytes);
      HWY_UNROLL(32)
      for (int pair = 0; pair < 2 * kQuads; ++pair) {
        const int64_t at = 2 * kVectorBytes * pair;
        const std::byte* from = at < kBodyBytes ? body + at : OverflowOf(chunk) + at - kBodyBytes;
        MultiplyPair(streamed, pair, LoadAt(DU(), from, 0), LoadAt(DU(), from, kLanes), sums);
      }
      return;
    }
    const DB d;
    const VB table = hn::Add(
        hn::TableLookupBytes(hn::BitCast(d, hn::Set(DU(), header)),
                             hn::Dup128VecFromValues(d, 1, 0, 0, 0, 0, 0, 0, 0,  //
                                                     1, 0, 0, 0, 0, 0, 0, 0)),
        hn::Dup128VecFromValues(d, 0, 1, 2, 3, 4, 5, 6, 7, 128, 129, 130, 131, 132, 133, 134, 135));
    HWY_UNROLL(16)
    for (int quad = 0; quad < kQuads; ++quad) {
      const std::byte* const from = body + 3 * kVectorBytes * quad;
      Prefetch(from + kStreamAhead, 3 * kVectorBytes);
      const VB nibbles = LoadAt(d, from, 2 * kVectorBytes);
      HWY_UNROLL(2)
      for (int half = 0; half < 2; ++half) {
        const VB lower = LoadAt(d, from, half * kVectorBytes);
        const VB upper = hn::TableLookupBytes(
            table, half == 0 ? hn::And(nibbles, hn::Set(d, 15)) : hn::ShiftRight<4>(nibbles));
        MultiplyPair(streamed, 2 * quad + half,
                     hn::BitCast(DU(), hn::InterleaveLower(d, lower, upper)),
                     hn::BitCast(DU(), hn::InterleaveUpper(d, lower, upper)), sums);
      }
    }
  }

  static HWY_INLINE const std::byte* OverflowOf(const std::byte* chunk) {
    return chunk - int64_t{4} * HeaderOf(chunk);
  }
};

// A chunk is its rows of s8, in order.
struct Bytes {
  using Plain = Widening;
  static constexpr int64_t kChunkBytes = kChunk * kWidth;
  static constexpr int64_t kOverflowBytes = 0;

  using DI = hn::RebindToSigned<DF>;
  using D8 = hn::Rebind<int8_t, DF>;

  template <class From>
  static void PackChunk(const std::byte* values, int64_t stride, std::byte* out,
                        Overflow& /*overflow*/) {
    for (int64_t i = 0; i < kChunkBytes; i += kLanes) {
      const VU floats = From::Floats(values + i / kWidth * stride, i % kWidth, kHigh);
      hn::StoreU(hn::DemoteTo(D8(), hn::ConvertTo(DI(), hn::BitCast(DF(), floats))), D8(),
                 reinterpret_cast<int8_t*>(out) + i);
    }
  }

  template <int kRows>
  static HWY_INLINE void MultiplyChunk(const uint32_t* streamed, const std::byte* chunk,
                                       int64_t /*chunks_left*/, Sums<kRows>& sums) {
    HWY_UNROLL(16)
    for (int64_t k = 0; k < kChunk; ++k) {
      if (k % 2 == 0) Prefetch(chunk + k * kWidth + kStreamAhead, 2 * kWidth);
      HWY_UNROLL(8)
      for (int v = 0; v < kSumVectors; ++v) {
        const auto integers = hn::PromoteTo(DI(), LoadAt(D8(), chunk, k * kWidth + v * kLanes));
        const VU b = hn::BitCast(DU(), hn::ConvertTo(DF(), integers));
        for (int r = 0; r < kRows; ++r) {
          sums[r][v] = Plain::MultiplyAdd(hn::Set(DU(), streamed[r * kChunk + k]), b, sums[r][v]);
        }
      }
    }
  }
};

template <class Code, class From>
void PackPanel(const std::byte* values, int64_t stride, int64_t depth, Part /*part*/,
               std::byte* out, Overflow* overflow) {
  for (int64_t k = 0; k < depth; k += kChunk, out += Code::kChunkBytes) {
    Code::template PackChunk<From>(values + k * stride, stride, out, *overflow);
  }
}

template <class Code, int kRows>
void Multiply(const MicroCall& call) {
  Sums<kRows> sums;
  LoadSums(call, sums);
  const auto* streamed = reinterpret_cast<const uint32_t*>(call.streamed);
  const std::byte* const* lines = call.lines;
  for (int64_t chunk = 0; chunk < call.chunks; ++chunk) {
    HWY_UNROLL(1)
    for (int64_t i = 0; i < call.lines_per_chunk; ++i) __builtin_prefetch(*lines++, 0, 2);
    Code::MultiplyChunk(streamed, call.panels + chunk * Code::kChunkBytes, call.chunks - chunk,
                        sums);
    streamed += kRows * Code::Plain::kWordsPerChunk;
  }
  StoreSums(sums, call);
}

template <class Code, int... kIndex>
constexpr MatmulFormat Describe(const char* name,
                                std::integer_sequence<int, kIndex...> /*rows_less_one*/) {
  using Plain = Code::Plain;
  return {.name = name,
          .max_rows = sizeof...(kIndex),
          .panel_width = kWidth,
          .streamed_chunk_bytes = 4 * Plain::kWordsPerChunk,
          .panel_chunk_bytes = Code::kChunkBytes,
          .most_overflow_bytes = Code::kOverflowBytes,
          .from_f32 = {PackRow<Plain, FromF32>, PackPanel<Code, FromF32>},
          .from_bf16 = {PackRow<Plain, FromBf16>, PackPanel<Code, FromBf16>},
          .wide = {MicroKernel(), MicroKernel{Multiply<Code, kIndex + 1>}...},
          .single = {MicroKernel(), MicroKernel{Multiply<Code, kIndex + 1>}...}};
}

const MatmulFormat* FindTwelveBitFormat(bool paired) {
  constexpr auto kEachRowCount = std::make_integer_sequence<int, kMaxRows>();
  if constexpr (kPairInstruction) {
    // Dependent, so that other targets do not instantiate it.
    using Pairs = std::conditional_t<kPairInstruction, Paired, Widening>;
    static constexpr MatmulFormat kPaired = Describe<TwelveBits<Pairs>>("paired 12", kEachRowCount);
    if (paired) return &kPaired;
  }
  static constexpr MatmulFormat kWidening =
      Describe<TwelveBits<Widening>>("widening 12", kEachRowCount);
  return &kWidening;
}

const MatmulFormat* FindByteFormat() {
  // More rows no longer wait for memory.
  static constexpr MatmulFormat kBytes =
      Describe<Bytes>("bytes", std::make_integer_sequence<int, std::min(kMaxRows, 3)>());
  return &kBytes;
}

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {

HWY_EXPORT(FindTwelveBitFormat);
HWY_EXPORT(FindByteFormat);

const MatmulFormat& TwelveBitFormat(const MatmulFormat& plain) {
  return *HWY_DYNAMIC_DISPATCH(FindTwelveBitFormat)(&plain == &PairedFormat());
}

const MatmulFormat& ByteFormat() { return *HWY_DYNAMIC_DISPATCH(FindByteFormat)(); }

}  // namespace systola
#endif
