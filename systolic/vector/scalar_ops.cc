#include "systolic/vector/scalar_ops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "systolic/vector/mover.h"
#include "tensor/float_format.h"
#include "tensor/math/elementary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/vector/scalar_ops.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/highway.h"
#include "systolic/vector/lanewise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

using Op = isa::VectorOp;

template <typename T>
T Maximum(T a, T b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  if (a == b) return FlushToZero(std::signbit(a) ? b : a);
  return FlushToZero(a > b ? a : b);
}

template <typename T>
TileFunction ComparisonFunction(Op::Code code) {
  switch (code) {
    case Op::EQ:
      return Lanewise<int32_t, T, T>([](Immediates, T a, T b) { return a == b; });
    case Op::NE:
      return Lanewise<int32_t, T, T>([](Immediates, T a, T b) { return a != b; });
    case Op::LT:
      return Lanewise<int32_t, T, T>([](Immediates, T a, T b) { return a < b; });
    case Op::LE:
      return Lanewise<int32_t, T, T>([](Immediates, T a, T b) { return a <= b; });
    case Op::SELECT:
      return Lanewise<T, int32_t, T, T>([](Immediates, int32_t p, T a, T b) { return p ? a : b; });
    default:
      return nullptr;
  }
}

template <typename T, Elementary kFunction>
TileFunction ElementaryFunction() {
  return Lanewise<T, T>([](Immediates, T x) { return Apply(kFunction, x); });
}

template <typename T>
T ReducedPrecision(Immediates immediates, T x) {
  const int exponent_bits = static_cast<int>(immediates.argument() >> 8);
  const int mantissa_bits = static_cast<int>(immediates.argument() & 255);
  const ElementType type = immediates.type();
  if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(
        ReducePrecision(type, std::bit_cast<uint64_t>(x), exponent_bits, mantissa_bits));
  } else {
    return WidenToFloat(
        type, ReducePrecision(type, NarrowFromFloat(type, x), exponent_bits, mantissa_bits));
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SYSTOLA_UNARY(code, expression) \
  case Op::code:                        \
    return Lanewise<Lane, Lane>([]([[maybe_unused]] Immediates is, T a) { return expression; })
#define SYSTOLA_BINARY(code, expression) \
  case Op::code:                         \
    return Lanewise<Lane, Lane, Lane>(   \
        []([[maybe_unused]] Immediates is, T a, T b) { return expression; })
#define SYSTOLA_ELEMENTARY(code, function) \
  case Op::code:                           \
    return ElementaryFunction<T, Elementary::function>()
// NOLINTEND(bugprone-macro-parentheses)

template <typename T>
TileFunction FloatFunction(Op::Code code) {
  using Lane = T;
  switch (code) {
    SYSTOLA_BINARY(ADD, a + b);
    SYSTOLA_BINARY(SUBTRACT, a - b);
    SYSTOLA_BINARY(MULTIPLY, a * b);
    SYSTOLA_BINARY(DIVIDE, a / b);
    SYSTOLA_BINARY(REMAINDER, FlushToZero(std::fmod(FlushToZero(a), FlushToZero(b))));
    SYSTOLA_BINARY(MAXIMUM, Maximum(a, b));
    SYSTOLA_BINARY(MINIMUM, -Maximum(-a, -b));
    SYSTOLA_BINARY(POWER, Power(a, b));
    SYSTOLA_BINARY(ATAN2, Atan2(a, b));
    SYSTOLA_UNARY(NEGATE, -a);
    SYSTOLA_UNARY(ABS, std::abs(a));
    SYSTOLA_UNARY(SIGN, std::isnan(a) ? a : std::copysign(a == 0 ? T{0} : T{1}, a));
    SYSTOLA_UNARY(SQRT, std::sqrt(a));
    SYSTOLA_UNARY(RSQRT, 1 / std::sqrt(a));
    SYSTOLA_UNARY(FLOOR, std::floor(FlushToZero(a)));
    SYSTOLA_UNARY(CEIL, std::ceil(FlushToZero(a)));
    SYSTOLA_UNARY(ROUND_NEAREST_AFZ, std::round(a));
    SYSTOLA_UNARY(ROUND_NEAREST_EVEN, std::nearbyint(a));
    SYSTOLA_UNARY(REDUCE_PRECISION, ReducedPrecision(is, a));
    SYSTOLA_ELEMENTARY(EXPONENTIAL, kExp);
    SYSTOLA_ELEMENTARY(EXPONENTIAL_MINUS_ONE, kExpm1);
    SYSTOLA_ELEMENTARY(LOG, kLog);
    SYSTOLA_ELEMENTARY(LOG_PLUS_ONE, kLog1p);
    SYSTOLA_ELEMENTARY(TANH, kTanh);
    SYSTOLA_ELEMENTARY(LOGISTIC, kLogistic);
    SYSTOLA_ELEMENTARY(ERF, kErf);
    SYSTOLA_ELEMENTARY(SINE, kSin);
    SYSTOLA_ELEMENTARY(COSINE, kCos);
    SYSTOLA_ELEMENTARY(TAN, kTan);
    SYSTOLA_ELEMENTARY(ASIN, kAsin);
    SYSTOLA_ELEMENTARY(ACOS, kAcos);
    SYSTOLA_ELEMENTARY(SINH, kSinh);
    SYSTOLA_ELEMENTARY(COSH, kCosh);
    SYSTOLA_ELEMENTARY(ASINH, kAsinh);
    SYSTOLA_ELEMENTARY(ACOSH, kAcosh);
    SYSTOLA_ELEMENTARY(ATANH, kAtanh);
    SYSTOLA_ELEMENTARY(CBRT, kCbrt);
    case Op::IS_FINITE:
      return Lanewise<int32_t, T>([](Immediates, T a) { return std::isfinite(a); });
    default:
      return ComparisonFunction<T>(code);
  }
}

// An integer of any width, held exactly. Arithmetic is on `bits`, where overflow is defined.
template <typename Lane>
struct Integer {
  using Bits = std::make_unsigned_t<Lane>;

  // NOLINTNEXTLINE(google-explicit-constructor): lambdas take lanes as Integers.
  Integer(Lane lane) : value(lane), bits(static_cast<Bits>(lane)) {}

  bool IsMinusOne() const { return std::is_signed_v<Lane> && bits == ~Bits{0}; }
  bool IsNegative() const { return std::cmp_less(value, 0); }

  Lane value;
  Bits bits;
};

// How many of a lane's bits the type does not use.
template <typename Lane>
int SpareBits(Immediates immediates) {
  return 8 * static_cast<int>(sizeof(Lane)) - BitWidth(immediates.type());
}

// WrapInteger, in the lane's own width.
template <typename Lane, typename Value>
Lane Wrap(Immediates immediates, Value value) {
  if (immediates.type() == ElementType::kPred) return value != 0 ? 1 : 0;
  const int spare = SpareBits<Lane>(immediates);
  return static_cast<Lane>(static_cast<std::make_unsigned_t<Lane>>(value) << spare) >> spare;
}

template <typename Bits>
Bits ZeroExtended(Immediates immediates, Bits bits) {
  return bits & ~Bits{0} >> SpareBits<Bits>(immediates);
}

template <typename Bits>
bool ShiftsOut(Immediates immediates, Bits amount) {
  return ZeroExtended(immediates, amount) >= BitWidth(immediates.type());
}

template <typename Bits>
Bits ShiftRightArithmetic(Immediates immediates, Bits bits, Bits amount) {
  const int spare = SpareBits<Bits>(immediates);
  const auto extended = static_cast<std::make_signed_t<Bits>>(bits << spare) >> spare;
  return extended >> std::min<Bits>(ZeroExtended(immediates, amount), 8 * sizeof(Bits) - 1);
}

template <typename T>
T::Bits IntegerPower(T base, T exponent) {
  if (exponent.IsNegative()) return base.bits == 1 ? 1 : 0;
  typename T::Bits result = 1;
  for (auto factor = base.bits, rest = exponent.bits; rest != 0; rest >>= 1, factor *= factor) {
    if ((rest & 1) != 0) result *= factor;
  }
  return result;
}

template <typename Lane>
Integer<Lane>::Bits Quotient(Integer<Lane> a, Integer<Lane> b) {
  if (b.bits == 0) return -1;
  if (b.IsMinusOne()) return -a.bits;
  // Vectors divide only floats, and a double tells every such quotient from the next integer.
  if constexpr (sizeof(Lane) == 4) {
    return static_cast<Lane>(static_cast<double>(a.value) / static_cast<double>(b.value));
  }
  return a.value / b.value;
}

// SaturateToInteger, in the lanes' own widths.
template <typename Lane, typename Float>
Lane Saturate(Immediates immediates, Float x) {
  const Lane largest = std::numeric_limits<Lane>::max() >> SpareBits<Lane>(immediates);
  const Lane least = std::is_signed_v<Lane> ? ~largest : 0;
  if (std::isnan(x)) return 0;
  // Where `largest` is no float, it rounds up to the first value out of range.
  if (x >= static_cast<Float>(largest)) return largest;
  return x <= static_cast<Float>(least) ? least : static_cast<Lane>(x);
}

template <typename Lane>
TileFunction IntegerFunction(Op::Code code) {
  using T = Integer<Lane>;
  switch (code) {
    SYSTOLA_BINARY(ADD, Wrap<Lane>(is, a.bits + b.bits));
    SYSTOLA_BINARY(SUBTRACT, Wrap<Lane>(is, a.bits - b.bits));
    SYSTOLA_BINARY(MULTIPLY, Wrap<Lane>(is, a.bits * b.bits));
    SYSTOLA_BINARY(DIVIDE, Wrap<Lane>(is, Quotient(a, b)));
    SYSTOLA_BINARY(REMAINDER, Wrap<Lane>(is, a.bits - Quotient(a, b) * b.bits));
    SYSTOLA_BINARY(POWER, Wrap<Lane>(is, IntegerPower(a, b)));
    SYSTOLA_BINARY(MAXIMUM, std::max(a.value, b.value));
    SYSTOLA_BINARY(MINIMUM, std::min(a.value, b.value));
    SYSTOLA_BINARY(AND, a.bits & b.bits);
    SYSTOLA_BINARY(OR, a.bits | b.bits);
    SYSTOLA_BINARY(XOR, a.bits ^ b.bits);
    SYSTOLA_BINARY(SHIFT_LEFT,
                   ShiftsOut(is, b.bits) ? 0 : Wrap<Lane>(is, a.bits << ZeroExtended(is, b.bits)));
    SYSTOLA_BINARY(SHIFT_RIGHT_LOGICAL,
                   ShiftsOut(is, b.bits)
                       ? 0
                       : Wrap<Lane>(is, ZeroExtended(is, a.bits) >> ZeroExtended(is, b.bits)));
    SYSTOLA_BINARY(SHIFT_RIGHT_ARITHMETIC,
                   Wrap<Lane>(is, ShiftRightArithmetic(is, a.bits, b.bits)));
    SYSTOLA_UNARY(NOT, Wrap<Lane>(is, ~a.bits));
    SYSTOLA_UNARY(NEGATE, Wrap<Lane>(is, -a.bits));
    SYSTOLA_UNARY(ABS, Wrap<Lane>(is, a.IsNegative() ? -a.bits : a.bits));
    SYSTOLA_UNARY(SIGN, a.IsNegative() ? -1 : static_cast<int64_t>(a.bits != 0));
    SYSTOLA_UNARY(POPCNT, Wrap<Lane>(is, std::popcount(ZeroExtended(is, a.bits))));
    SYSTOLA_UNARY(COUNT_LEADING_ZEROS,
                  Wrap<Lane>(is, BitWidth(is.type()) - std::bit_width(ZeroExtended(is, a.bits))));
    default:
      return ComparisonFunction<Lane>(code);
  }
}

// Calls `use` with a value of the lane type that holds `type`.
template <typename Use>
TileFunction WithLane(ElementType type, Use use) {
  const bool wide = LaneBytes(type) == 8;
  if (IsFloat(type)) return wide ? use(double{}) : use(float{});
  if (IsSigned(type)) return wide ? use(int64_t{}) : use(int32_t{});
  return wide ? use(uint64_t{}) : use(uint32_t{});
}

template <typename From, typename To>
TileFunction Conversion() {
  return Lanewise<To, From>([]([[maybe_unused]] Immediates immediates, From x) {
    if constexpr (std::is_floating_point_v<To>) {
      return x;
    } else if constexpr (std::is_floating_point_v<From>) {
      return immediates.type() == ElementType::kPred ? static_cast<To>(x != 0)
                                                     : Saturate<To>(immediates, x);
    } else {
      return Wrap<To>(immediates, x);
    }
  });
}

template <typename T>
TileFunction TotalOrderKey() {
  return Lanewise<T, T>(
      [](Immediates, T bits) { return bits < 0 ? bits ^ std::numeric_limits<T>::max() : bits; });
}

template <typename Index, bool kSkipOutside>
TileFunction Offset() {
  return Lanewise<int64_t, int64_t, Index>([](Immediates immediates, int64_t offset, Index index) {
    const int64_t limit = immediates.values[0];
    const bool below = std::cmp_less(index, 0);
    const bool above = std::cmp_greater(index, limit);
    if (kSkipOutside && (below || above || offset == kSkippedOffset)) return kSkippedOffset;
    if (below) return offset;
    return offset + (above ? limit : static_cast<int64_t>(index)) * immediates.argument();
  });
}

TileFunction FindArithmetic(Op::Code code, ElementType type) {
  return WithLane(type, [code]<typename Lane>(Lane) {
    if constexpr (std::is_floating_point_v<Lane>) {
      return FloatFunction<Lane>(code);
    } else {
      return IntegerFunction<Lane>(code);
    }
  });
}

TileFunction FindConversion(ElementType from, ElementType to) {
  return WithLane(from, [to]<typename From>(From) {
    return WithLane(to, []<typename To>(To) { return Conversion<From, To>(); });
  });
}

TileFunction FindOther(ScalarOp op) {
  switch (op) {
    case ScalarOp::kCopy64:
      return Lanewise<uint64_t, uint64_t>([](Immediates, uint64_t x) { return x; });
    case ScalarOp::kWrapSigned32:
      return Conversion<int32_t, int32_t>();
    case ScalarOp::kWrapUnsigned32:
      return Conversion<uint32_t, uint32_t>();
    case ScalarOp::kRound:
      return Lanewise<float, float>([](Immediates is, float x) { return RoundTo(is.type(), x); });
    case ScalarOp::kFloatToBits:
      return Lanewise<uint32_t, float>(
          [](Immediates is, float x) { return NarrowFromFloat(is.type(), x); });
    case ScalarOp::kBitsToFloat:
      return Lanewise<float, uint32_t>(
          [](Immediates is, uint32_t x) { return WidenToFloat(is.type(), ZeroExtended(is, x)); });
    case ScalarOp::kTotalOrder32:
      return TotalOrderKey<int32_t>();
    case ScalarOp::kTotalOrder64:
      return TotalOrderKey<int64_t>();
  }
  return nullptr;
}

TileFunction FindOffset(ElementType index_type, bool skip_outside) {
  return WithLane(index_type, [skip_outside]<typename Index>(Index) -> TileFunction {
    if constexpr (std::is_integral_v<Index>) {
      return skip_outside ? Offset<Index, true>() : Offset<Index, false>();
    }
    return nullptr;
  });
}

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {

HWY_EXPORT(FindArithmetic);
HWY_EXPORT(FindConversion);
HWY_EXPORT(FindOther);
HWY_EXPORT(FindOffset);

TileFunction ScalarFunction(isa::VectorOp::Code code, ElementType type) {
  return HWY_DYNAMIC_DISPATCH(FindArithmetic)(code, type);
}

TileFunction ScalarConversion(ElementType from, ElementType to) {
  return HWY_DYNAMIC_DISPATCH(FindConversion)(from, to);
}

TileFunction ScalarFunction(ScalarOp op) { return HWY_DYNAMIC_DISPATCH(FindOther)(op); }

TileFunction OffsetFunction(ElementType index_type, bool skip_outside) {
  return HWY_DYNAMIC_DISPATCH(FindOffset)(index_type, skip_outside);
}

}  // namespace systola
#endif
