#include "systolic/vector/primitives.h"

#include "systolic/instruction_set.h"
#include "systolic/vector/scalar_ops.h"
#include "systolic/vector/via_doubles.h"

namespace systola {
namespace {

using Op = isa::VectorOp;
using enum SimdOp;

struct SimdRow {
  Op::Code code;
  std::optional<SimdOp> floats = {};
  std::optional<SimdOp> signed_integers = {};
  std::optional<SimdOp> unsigned_integers = {};
  std::optional<SimdOp> preds = {};
};

constexpr SimdRow kSimdRows[] = {
    {Op::ADD, kAddFloat, kAddInteger, kAddInteger, kOr},
    {Op::SUBTRACT, kSubtractFloat, kSubtractInteger, kSubtractInteger},
    {Op::MULTIPLY, kMultiplyFloat, kMultiplyInteger, kMultiplyInteger, kAnd},
    {Op::DIVIDE, kDivideFloat},
    {Op::MAXIMUM, kMaximumFloat, kMaximumSigned, {}, kOr},
    {Op::MINIMUM, kMinimumFloat, kMinimumSigned, {}, kAnd},
    {Op::SELECT, kSelect, kSelect, kSelect, kSelect},
    {Op::EQ, kEqFloat, kEqInteger, kEqInteger, kEqInteger},
    {Op::NE, kNeFloat, kNeInteger, kNeInteger, kNeInteger},
    {Op::LT, kLtFloat, kLtSigned, kLtUnsigned, kLtSigned},
    {Op::LE, kLeFloat, kLeSigned, kLeUnsigned, kLeSigned},
    {Op::AND, {}, kAnd, kAnd, kAnd},
    {Op::OR, {}, kOr, kOr, kOr},
    {Op::XOR, {}, kXor, kXor, kXor},
    {Op::SQRT, kSqrt},
    {Op::RSQRT, kRsqrt},
    {Op::FLOOR, kFloor},
    {Op::CEIL, kCeil},
    {Op::ROUND_NEAREST_EVEN, kRoundToEven},
    {Op::IS_FINITE, kIsFinite},
    {Op::EXPONENTIAL, kExp},
    {Op::EXPONENTIAL_MINUS_ONE, kExpm1},
    {Op::LOG, kLog},
    {Op::LOG_PLUS_ONE, kLog1p},
    {Op::TANH, kTanh},
    {Op::LOGISTIC, kLogistic},
    {Op::ERF, kErf},
};

Primitive Simd(SimdOp op, int64_t immediate = 0) {
  return {.function = SimdFunction(op), .immediates = {immediate}, .simd = op};
}

Primitive Scalar(TileFunction function, ElementType type, ElementType result,
                 int64_t argument = 0) {
  return {function, {static_cast<int64_t>(type), argument}, LaneBytes(result)};
}

Primitive Scalar(ScalarOp op, ElementType type) { return Scalar(ScalarFunction(op), type, type); }

// A lane may hold more than its type can: this brings it back.
void Normalize(ElementType type, Recipe& recipe) {
  if (BitWidth(type) >= 32 || type == ElementType::kPred) return;
  if (type == ElementType::kBf16) {
    recipe.steps.push_back(Simd(kRoundToBf16));
  } else if (IsUnsigned(type)) {
    recipe.steps.push_back(Simd(kAndImmediate, (1 << BitWidth(type)) - 1));
  } else {
    recipe.steps.push_back(
        Scalar(IsFloat(type) ? ScalarOp::kRound : ScalarOp::kWrapSigned32, type));
  }
}

Recipe Convert(ElementType from, ElementType to) {
  Recipe recipe;
  if (from == to) return recipe;
  const bool narrow_lanes = LaneBytes(from) == 4 && LaneBytes(to) == 4 && to != ElementType::kPred;
  if (narrow_lanes && IsFloat(from) == IsFloat(to)) {
    Normalize(to, recipe);
  } else if (narrow_lanes && IsFloat(to) && from != ElementType::kU32) {
    recipe.steps = {Simd(kS32ToFloat)};
    Normalize(to, recipe);
  } else if (narrow_lanes && to == ElementType::kS32) {
    recipe.steps = {Simd(kFloatToS32)};
  } else {
    recipe.steps = {Scalar(ScalarConversion(from, to), to, to)};
    if (IsFloat(to)) Normalize(to, recipe);
  }
  return recipe;
}

Recipe Bitcast(ElementType from, ElementType to) {
  Recipe recipe;
  if (from == to || BitWidth(to) >= 32) return recipe;
  if (IsFloat(from)) recipe.steps.push_back(Scalar(ScalarOp::kFloatToBits, from));
  const ScalarOp wrap = IsSigned(to) ? ScalarOp::kWrapSigned32 : ScalarOp::kWrapUnsigned32;
  recipe.steps.push_back(Scalar(IsFloat(to) ? ScalarOp::kBitsToFloat : wrap, to));
  return recipe;
}

Primitive Plain(Op::Code code, ElementType type, ElementType result, int64_t argument) {
  if (const std::optional<SimdOp> op = SimdOpFor(code, type)) return Simd(*op);
  if (code == Op::NOT && type == ElementType::kPred) return Simd(kXorImmediate, 1);
  if (IsFloat(type) && LaneBytes(type) == 4) {
    if (code == Op::NEGATE) return Simd(kXorImmediate, 0x80000000);
    if (code == Op::ABS) return Simd(kAndImmediate, 0x7fffffff);
    if (const TileFunction libm = FunctionViaDoubles(code)) return {libm};
  }
  return Scalar(ScalarFunction(code, type), type, result, argument);
}

Recipe Compare(const Op& op, ElementType type) {
  Recipe recipe;
  if (op.immediate() != 0 && IsFloat(type)) {
    const bool wide = LaneBytes(type) == 8;
    type = wide ? ElementType::kS64 : ElementType::kS32;
    recipe.prepare = Scalar(wide ? ScalarOp::kTotalOrder64 : ScalarOp::kTotalOrder32, type);
  }
  Op::Code code = op.code();
  recipe.swap_operands = code == Op::GT || code == Op::GE;
  if (recipe.swap_operands) code = code == Op::GT ? Op::LT : Op::LE;
  recipe.steps = {Plain(code, type, ElementType::kPred, 0)};
  return recipe;
}

// Whether the result is sure to be a value of the operands' type already.
bool IsClosed(Op::Code code, ElementType type) {
  if (code == Op::SELECT || code == Op::AND || code == Op::OR || code == Op::XOR) return true;
  // Formats without a -0 are not closed even under negation.
  const bool ieee = Info(type).non_finite == NonFinite::kIeee;
  return ieee && (code == Op::MAXIMUM || code == Op::MINIMUM ||
                  (IsFloat(type) && (code == Op::NEGATE || code == Op::ABS)));
}

}  // namespace

std::optional<SimdOp> SimdOpFor(Op::Code code, ElementType type) {
  if (LaneBytes(type) != 4) return std::nullopt;
  if (IsInteger(type) && BitWidth(type) == 32) {
    if (code == Op::SHIFT_LEFT) return kShiftLeft;
    if (code == Op::SHIFT_RIGHT_LOGICAL) return kShiftRightLogical;
  }
  for (const SimdRow& row : kSimdRows) {
    if (row.code != code) continue;
    if (IsFloat(type)) return row.floats;
    if (IsSigned(type)) return row.signed_integers;
    return IsUnsigned(type) ? row.unsigned_integers : row.preds;
  }
  return std::nullopt;
}

Recipe RecipeFor(const Op& op, ElementType operand_type) {
  const ElementType type = isa::TypeOf(op);
  if (op.code() == Op::CONVERT) return Convert(operand_type, type);
  if (op.code() == Op::BITCAST_CONVERT) return Bitcast(operand_type, type);
  if (isa::IsComparison(op.code())) return Compare(op, operand_type);
  Recipe recipe;
  recipe.steps = {Plain(op.code(), operand_type, type, static_cast<int64_t>(op.immediate()))};
  const bool wrapped = !IsFloat(type) && !SimdOpFor(op.code(), type);
  if (!wrapped && !IsClosed(op.code(), type)) Normalize(type, recipe);
  return recipe;
}

Primitive CopyPrimitive(int lane_bytes) {
  return lane_bytes == 4 ? Simd(kCopy) : Scalar(ScalarOp::kCopy64, ElementType::kU64);
}

}  // namespace systola
