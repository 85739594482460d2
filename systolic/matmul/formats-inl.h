// How the operands of a contraction lie in vectors. Included once per Highway target.
#if defined(SYSTOLIC_MATMUL_FORMATS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SYSTOLIC_MATMUL_FORMATS_INL_H_
#undef SYSTOLIC_MATMUL_FORMATS_INL_H_
#else
#define SYSTOLIC_MATMUL_FORMATS_INL_H_
#endif

#include <type_traits>

#include "hwy/highway.h"
#include "systolic/matmul/micro_kernel.h"
#include "systolic/vector/bf16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using DF = hn::CappedTag<float, kChunk>;
using DU = hn::RebindToUnsigned<DF>;
using DH = hn::Rebind<uint16_t, DF>;
using VF = hn::Vec<DF>;
using VU = hn::Vec<DU>;

constexpr int64_t kLanes = hn::MaxLanes(DF());
constexpr int kRegisters = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;
// Arm's BFDOT rounds differently, so only x86 has an instruction that keeps the contract.
constexpr bool kPairInstruction = HWY_ARCH_X86 && HWY_NATIVE_DOT_BF16;
// How far ahead of a few rows the panels are fetched, in bytes.
constexpr int64_t kStreamAhead = 4096;

template <class D>
HWY_INLINE hn::Vec<D> LoadAt(D d, const std::byte* values, int64_t i) {
  const auto* address = reinterpret_cast<const uint8_t*>(values) + i * sizeof(hn::TFromD<D>);
  return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), address));
}

// Each gives a part of the values from number `i` on: as floats, or as their upper halves.
struct FromF32 {
  static constexpr int64_t kBytes = 4;

  static HWY_INLINE VU Floats(const std::byte* values, int64_t i, Part part) {
    const DF d;
    VF rest = LoadAt(d, values, i);
    for (int taken = 0; taken < part; ++taken) rest = hn::Sub(rest, NearestBf16(d, rest));
    return hn::BitCast(DU(), NearestBf16(d, rest));
  }

  static HWY_INLINE hn::Vec<DH> Halves(const std::byte* values, int64_t i, Part part) {
    return hn::TruncateTo(DH(), hn::ShiftRight<16>(Floats(values, i, part)));
  }
};

struct FromBf16 {
  static constexpr int64_t kBytes = 2;

  static HWY_INLINE VU Floats(const std::byte* values, int64_t i, Part part) {
    return hn::ShiftLeft<16>(hn::PromoteTo(DU(), Halves(values, i, part)));
  }

  static HWY_INLINE hn::Vec<DH> Halves(const std::byte* values, int64_t i, Part /*part*/) {
    return LoadAt(DH(), values, i);
  }
};

// One word holds two bf16 values, and gives them back for a shift and a mask.
HWY_INLINE VU Join(VU low, VU high) { return hn::Or(hn::ShiftRight<16>(low), high); }
HWY_INLINE VF LowHalf(VU words) { return hn::BitCast(DF(), hn::ShiftLeft<16>(words)); }
HWY_INLINE VF HighHalf(VU words) {
  return hn::BitCast(DF(), hn::And(words, hn::Set(DU(), 0xffff0000)));
}

// A streamed value is a float. A word of a panel holds columns j and j + kLanes.
struct Widening {
  static constexpr const char* kName = "widening";
  static constexpr int64_t kWordsPerChunk = kChunk;
  static constexpr int64_t kVectorsPerWord = 1;

  template <class From>
  static HWY_INLINE void PackChunk(const std::byte* values, Part part, uint32_t* out) {
    for (int64_t k = 0; k < kChunk; k += kLanes) {
      hn::StoreU(From::Floats(values, k, part), DU(), out + k);
    }
  }

  template <class From>
  static HWY_INLINE void PackTwoRows(const std::byte* first, const std::byte* second, Part part,
                                     uint32_t* out) {
    for (const std::byte* row : {first, second}) {
      hn::StoreU(Join(From::Floats(row, 0, part), From::Floats(row, kLanes, part)), DU(), out);
      out += kLanes;
    }
  }

  static HWY_INLINE void Unpack(const uint32_t* panel, VU& left, VU& right) {
    Widen(hn::LoadU(DU(), panel), left, right);
  }

  static HWY_INLINE void Widen(VU words, VU& left, VU& right) {
    left = hn::BitCast(DU(), LowHalf(words));
    right = hn::BitCast(DU(), HighHalf(words));
  }

  static HWY_INLINE VF MultiplyAdd(VU a, VU b, VF sum) {
    return hn::MulAdd(hn::BitCast(DF(), a), hn::BitCast(DF(), b), sum);
  }
};

// A word of either operand holds k in its high half and k + 1 in its low half, because VDPBF16PS
// adds the high product first.
struct Paired {
  static constexpr const char* kName = "paired";
  static constexpr int64_t kWordsPerChunk = kChunk / 2;
  static constexpr int64_t kVectorsPerWord = 2;

  template <class From>
  static HWY_INLINE void PackChunk(const std::byte* values, Part part, uint32_t* out) {
    const hn::Repartition<uint32_t, DH> words;
    for (int64_t k = 0; k < kChunk; k += kLanes) {
      const auto swapped = hn::Reverse2(DH(), From::Halves(values, k, part));
      hn::StoreU(hn::BitCast(words, swapped), words, out + k / 2);
    }
  }

  template <class From>
  static HWY_INLINE void PackTwoRows(const std::byte* first, const std::byte* second, Part part,
                                     uint32_t* out) {
    for (int64_t j = 0; j < 2 * kLanes; j += kLanes) {
      hn::StoreU(Join(From::Floats(second, j, part), From::Floats(first, j, part)), DU(), out + j);
    }
  }

  static HWY_INLINE void Unpack(const uint32_t* panel, VU& left, VU& right) {
    left = hn::LoadU(DU(), panel);
    right = hn::LoadU(DU(), panel + kLanes);
  }

  static HWY_INLINE VF MultiplyAdd(VU a, VU b, VF sum) {
    if constexpr (kPairInstruction) {
      const hn::Repartition<hwy::bfloat16_t, DU> halves;
      VF unused = hn::Zero(DF());
      return hn::ReorderWidenMulAccumulate(DF(), hn::BitCast(halves, a), hn::BitCast(halves, b),
                                           sum, unused);
    }
    return hn::MulAdd(LowHalf(a), LowHalf(b), hn::MulAdd(HighHalf(a), HighHalf(b), sum));
  }
};

// Gives the commonest part to `pack` as a constant.
template <class Pack>
HWY_INLINE void WithPart(Part part, Pack pack) {
  if (part == kHigh) return pack(std::integral_constant<Part, kHigh>());
  pack(part);
}

template <class Format, class From>
void PackRow(const std::byte* values, int64_t chunks, Part part, std::byte* out,
             int64_t chunk_stride) {
  WithPart(part, [&](auto known) HWY_ATTR {
    for (int64_t i = 0; i < chunks; ++i) {
      Format::template PackChunk<From>(values + i * kChunk * From::kBytes, known,
                                       reinterpret_cast<uint32_t*>(out + i * chunk_stride));
    }
  });
}

template <int kRows, int kVectors>
HWY_INLINE void LoadSums(const MicroCall& call, VF (&sums)[kRows][kVectors]) {
  const DF d;
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    const float* from = call.sums + i / kVectors * call.sums_stride + i % kVectors * kLanes;
    sums[i / kVectors][i % kVectors] = call.accumulate ? hn::LoadU(d, from) : hn::Zero(d);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void StoreSums(const VF (&sums)[kRows][kVectors], const MicroCall& call) {
  const DF d;
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* to = call.sums + i / kVectors * call.sums_stride + i % kVectors * kLanes;
    hn::StoreU(sums[i / kVectors][i % kVectors], d, to);
  }
}

}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
