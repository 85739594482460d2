#include "systolic/vector/via_doubles.h"

#include <cmath>
#include <utility>

#include "tensor/math/elementary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/vector/via_doubles.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "systolic/vector/lanewise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<double, 8>;
using V = hn::Vec<D>;
using Floats = hn::Rebind<float, D>;

// Relative, and many times any estimate's error: the worst is a power's, at under 2^-42.
constexpr double kMargin = 0x1p-38;
// Highway reduces no larger angle exactly.
constexpr double kLargestAngle = 39000;
// A power's error grows with its logarithm. Past this one it is no normal float anyway.
constexpr double kLargestLogarithm = 100;

// An estimate of zero stands for none.
HWY_INLINE V IfWithin(V x, double limit, V estimate) {
  return hn::IfThenElseZero(hn::Lt(hn::Abs(x), hn::Set(D(), limit)), estimate);
}

struct Sine {
  static float Exact(float x) { return Apply(Elementary::kSin, x); }
  static HWY_INLINE V Estimate(V x) { return IfWithin(x, kLargestAngle, hn::Sin(D(), x)); }
};

struct Cosine {
  static float Exact(float x) { return Apply(Elementary::kCos, x); }
  static HWY_INLINE V Estimate(V x) { return IfWithin(x, kLargestAngle, hn::Cos(D(), x)); }
};

struct Raise {
  static float Exact(float x, float y) { return Power(x, y); }
  static HWY_INLINE V Estimate(V x, V y) {
    const V logarithm = hn::Mul(y, hn::Log(D(), x));
    const V power = IfWithin(logarithm, kLargestLogarithm, hn::Exp(D(), logarithm));
    return hn::IfThenElseZero(hn::Gt(x, hn::Zero(D())), IfWithin(x, INFINITY, power));
  }
};

struct Angle {
  static float Exact(float y, float x) { return Atan2(y, x); }
  static HWY_INLINE V Estimate(V y, V x) {
    const V both = hn::Mul(x, y);
    return hn::IfThenZeroElse(hn::Eq(both, hn::Zero(D())),
                              IfWithin(both, INFINITY, hn::Atan2(D(), y, x)));
  }
};

HWY_INLINE V Widened(const std::byte* floats, int64_t i) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(floats) + i * sizeof(float);
  return hn::PromoteTo(D(),
                       hn::BitCast(Floats(), hn::LoadU(hn::Repartition<uint8_t, Floats>(), bytes)));
}

// Stores a vector of results if all are certain.
HWY_INLINE bool StoreRounded(V estimate, float* out) {
  const Floats f;
  const auto low = hn::DemoteTo(f, hn::Mul(estimate, hn::Set(D(), 1 - kMargin)));
  const auto high = hn::DemoteTo(f, hn::Mul(estimate, hn::Set(D(), 1 + kMargin)));
  hn::StoreU(low, f, out);
  return hn::AllTrue(f, hn::AndNot(hn::Eq(low, hn::Zero(f)), hn::Eq(low, high)));
}

template <class Function, size_t... kInput>
void Map(const TileOp& op) {
  const auto compute = [](float* out, int64_t count, auto... inputs) HWY_ATTR {
    constexpr int64_t kLanes = hn::MaxLanes(D());
    for (int64_t i = 0; i < count; i += kLanes) {
      if (i + kLanes <= count && StoreRounded(Function::Estimate(Widened(inputs, i)...), out + i)) {
        continue;
      }
      for (int64_t lane = i; lane < std::min(i + kLanes, count); ++lane) {
        out[lane] = Function::Exact(LaneAt<float>(inputs, lane)...);
      }
    }
  };
  MapBlocks<float>(op, compute, BlockReader<float>(op.in[kInput])...);
}

TileFunction FindViaDoubles(isa::VectorOp::Code code) {
  switch (code) {
    case isa::VectorOp::SINE:
      return Map<Sine, 0>;
    case isa::VectorOp::COSINE:
      return Map<Cosine, 0>;
    case isa::VectorOp::POWER:
      return Map<Raise, 0, 1>;
    case isa::VectorOp::ATAN2:
      return Map<Angle, 0, 1>;
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {

HWY_EXPORT(FindViaDoubles);

TileFunction FunctionViaDoubles(isa::VectorOp::Code code) {
  return HWY_DYNAMIC_DISPATCH(FindViaDoubles)(code);
}

}  // namespace systola
#endif
