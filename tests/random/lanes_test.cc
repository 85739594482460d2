// Elementwise ops on any bits at all. The generator's inputs are small numbers and a few edges.

#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "driver/runner.h"
#include "hlo/evaluator/evaluator.h"
#include "hlo/ops.h"
#include "hlo/testing.h"
#include "hlo/text/printer.h"
#include "systolic/kernels/simd_target.h"
#include "tensor/random.h"
#include "tensor/testing.h"
#include "tests/random/dice.h"

namespace systola::random {
namespace {

using hlo::Opcode;
using hlo::Values;
using enum ElementType;

constexpr auto kIntegers = std::to_array({kS4, kS8, kS16, kS32, kS64, kU4, kU8, kU16, kU32, kU64});

// Of every magnitude, and often next to a power of two.
Tensor AnyValues(Dice& dice, ElementType type, int64_t count) {
  Tensor values(type, {count});
  for (int64_t i = 0; i < count; ++i) {
    const int64_t shift = dice.Below(IsFloat(type) ? 64 : BitWidth(type));
    const uint64_t near_power = (uint64_t{1} << shift) + dice.Between(-1, 1);
    const uint64_t magnitude = dice.OneIn(2) ? near_power : dice.Bits() >> (63 - shift);
    if (!IsFloat(type)) {
      values.SetInteger(i, static_cast<int64_t>(dice.OneIn(2) ? magnitude : -magnitude));
    } else if (dice.OneIn(2)) {
      // Those with few bits are subnormal.
      values.SetBits(
          i, dice.OneIn(8) ? dice.Below(4) | dice.Bits() << (BitWidth(type) - 1) : dice.Bits());
    } else {
      values.SetDouble(i, static_cast<double>(magnitude) * dice.From({1.0, -1.0, 0.5, -2.0}));
    }
  }
  return values;
}

void ExpectTheEvaluatorsBits(const std::vector<Tensor>& inputs,
                             absl::FunctionRef<Values(const Values&)> compute) {
  hlo::Module module{.name = "lanes"};
  hlo::Builder b(module, "main");
  Values parameters;
  for (const Tensor& input : inputs) parameters.push_back(b.Parameter(input.shape()));
  Must(b.Finish(b.Tuple(compute(parameters))));
  const std::vector<Tensor> expected = Must(hlo::Evaluate(module, inputs));
  const Program program = Must(Program::Compile(module.Clone()));
  const absl::Cleanup restore = [] { UseSimdTarget("").IgnoreError(); };
  for (const std::string& target : SimdTargetsWithFma()) {
    ASSERT_EQ(MessageOf(UseSimdTarget(target)), "ok");
    ASSERT_TRUE(SameBits(Must(Must(Runner::Create(program))->Run(inputs)).results, expected))
        << target << "\n"
        << hlo::Print(module);
  }
}

TEST(Lanes, IntegerArithmetic) {
  Dice dice(0);
  for (const ElementType type : kIntegers) {
    const std::vector<Tensor> inputs = {AnyValues(dice, type, 5003), AnyValues(dice, type, 5003)};
    ExpectTheEvaluatorsBits(inputs, [type](const Values& x) {
      Values results = {-x[0], ~x[0], Lt(x[0], x[1]), Unary(Opcode::kPopcnt, x[0]),
                        Unary(Opcode::kCountLeadingZeros, x[0])};
      if (IsSigned(type)) results.insert(results.end(), {Abs(x[0]), Unary(Opcode::kSign, x[0])});
      for (const Opcode op :
           {Opcode::kAdd, Opcode::kSubtract, Opcode::kMultiply, Opcode::kDivide, Opcode::kRemainder,
            Opcode::kPower, Opcode::kMaximum, Opcode::kMinimum, Opcode::kShiftLeft,
            Opcode::kShiftRightLogical, Opcode::kShiftRightArithmetic}) {
        results.insert(results.end(), {Binary(op, x[0], x[1]), Binary(op, x[0], 3)});
      }
      return results;
    });
  }
}

TEST(Lanes, ExactFloatOps) {
  Dice dice(0);
  for (const ElementType type : {kBf16, kF32, kF64}) {
    const std::vector<Tensor> inputs = {AnyValues(dice, type, 20003), AnyValues(dice, type, 20003)};
    ExpectTheEvaluatorsBits(inputs, [](const Values& x) {
      Values results = {Max(x[0], x[1]), Min(x[0], x[1]), Max(x[0], 0), Min(x[0], 0),
                        Lt(x[0], x[1]),  Eq(x[0], 0),     x[0] / x[1],  x[0] % x[1]};
      for (const Opcode op :
           {Opcode::kSign, Opcode::kFloor, Opcode::kCeil, Opcode::kRoundNearestAfz,
            Opcode::kRoundNearestEven, Opcode::kSqrt, Opcode::kIsFinite}) {
        results.push_back(Unary(op, x[0]));
      }
      return results;
    });
  }
}

TEST(Lanes, Conversions) {
  Dice dice(0);
  std::vector<ElementType> types = {kBf16, kF16, kF32, kF64};
  types.insert(types.end(), kIntegers.begin(), kIntegers.end());
  for (const ElementType from : types) {
    ExpectTheEvaluatorsBits({AnyValues(dice, from, 5003)}, [&](const Values& x) {
      Values results = {Convert(x[0], kPred)};
      for (const ElementType to : types) results.push_back(Convert(x[0], to));
      return results;
    });
  }
}

// A lane that goes to libm takes its whole vector along, so the usual ranges are tried apart.
TEST(Lanes, FunctionsThatAreEstimatedInDoubles) {
  constexpr int64_t kValues = 50003;
  const auto functions = [](const Values& x) {
    return Values{Unary(Opcode::kSine, x[0]), Unary(Opcode::kCosine, x[0]),
                  Binary(Opcode::kPower, Abs(x[0]), x[1]), Binary(Opcode::kPower, x[0], x[1]),
                  Binary(Opcode::kAtan2, x[0], x[1])};
  };
  Dice dice(0);
  ExpectTheEvaluatorsBits({AnyValues(dice, kF32, kValues), AnyValues(dice, kF32, kValues)},
                          functions);
  const Shape shape = Shape::Array(kF32, {kValues});
  const Tensor exponents = RandomTensor(shape, 1, -9, 9);
  for (const double limit : {1e-3, 4.0, 39000.0}) {
    ExpectTheEvaluatorsBits({RandomTensor(shape, 2, -limit, limit), exponents}, functions);
  }
  ExpectTheEvaluatorsBits({RandomTensor(shape, 3, 0.99, 1.01), RandomTensor(shape, 4, -9e3, 9e3)},
                          functions);
  Tensor near_zeros(kF32, {kValues});
  for (int64_t i = 0; i < kValues; ++i) near_zeros.SetDouble(i, static_cast<double>(i) * M_PI_2);
  ExpectTheEvaluatorsBits({near_zeros, exponents}, functions);
}

}  // namespace
}  // namespace systola::random
