// Loops that the host plan runs in another form than the executable gives them.

#include <algorithm>

#include "driver/program.h"
#include "hlo/ops.h"
#include "hlo/testing.h"
#include "hlo/text/printer.h"
#include "systolic/kernels/column_passes.h"
#include "systolic/kernels/program_edits.h"
#include "systolic/kernels/scatter_kernel.h"
#include "systolic/kernels/short_reductions.h"
#include "tests/random/check.h"
#include "tests/random/dice.h"

namespace systola::random {
namespace {

using hlo::Attributes;
using hlo::Opcode;
using hlo::Value;
using hlo::Values;
using enum ElementType;
namespace attr = hlo::attr;

// Checks what `build` makes of each seed, and that at least half of that has a loop for `plan`.
template <typename Build, typename Plan>
void CheckForms(int seeds, Build build, Plan plan) {
  int planned = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Dice dice(seed);
    hlo::Module module{.name = "form"};
    hlo::Builder b(module, "main");
    const Value root = b.Tuple(build(dice, b));
    const bool donates =
        root.shape().elements[0] == b.computation().Parameters()[0]->shape && dice.OneIn(2);
    Must(b.Finish(root));
    if (donates) module.aliases.push_back({.output_path = {0}, .parameter = 0});
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
    const Program program = Must(Program::Compile(module.Clone()));
    HostPlanning planning;
    planning.buffer_bytes.resize(program.executable()->buffers_size());
    planned += std::ranges::any_of(program.executable()->steps(), [&](const isa::Step& step) {
      return step.has_loop() && plan(step.loop(), planning);
    });
  }
  EXPECT_GE(planned, seeds / 2);
}

// Indices collide, and fall outside at both ends.
Values Scatter(Dice& dice, hlo::Builder& b) {
  const ElementType type = dice.From({kF32, kF32, kS32, kF64, kS64});
  const int64_t count = dice.From({4, 50, 2500});
  const int64_t width = dice.From({1, 1, 5, count > 50 ? 7 : 300});
  const Dims window = {dice.From({1, 1, 2}), width};
  const Value x = b.Parameter(Shape::Array(type, {7, width + dice.From({0, 3})}));
  const Dims indexed = dice.From({Dims{0}, Dims{0, 1}, Dims{1, 0}});
  const Value indices = b.Parameter(
      Shape::Array(dice.From({kS32, kS32, kS8, kU32, kS64, kU64}), {count, std::ssize(indexed)}));
  const Value updates = b.Parameter(Shape::Array(type, {count, window[0], window[1]}));
  hlo::Computation* const combiner =
      dice.OneIn(3) ? b.Function("replace", {Shape::Array(type), Shape::Array(type)},
                                 [](const Values& old_and_new) { return old_and_new[1]; })
                    : b.Combiner(Opcode::kAdd, type);
  return {b.Op(Opcode::kScatter,
               {x, dice.OneIn(3) ? indices / 2 : indices, dice.OneIn(2) ? updates * 3 : updates},
               Attributes()
                   .Set(attr::kUpdateWindowDims, Dims{1, 2})
                   .Set(attr::kInsertedWindowDims, Dims{})
                   .Set(attr::kScatterDimsToOperandDims, indexed)
                   .Set(attr::kIndexVectorDim, int64_t{1}),
               {}, {combiner})};
}

TEST(LoopForms, ScattersApplyTheirUpdatesInOrder) {
  CheckForms(30, Scatter, [](const isa::Loop& loop, const HostPlanning&) {
    return PlanScatter(loop) != nullptr;
  });
}

Values Pooling(Dice& dice, hlo::Builder& b) {
  const ElementType type = dice.From({kF32, kF32, kBf16, kS32});
  const Value x = b.Parameter(Shape::Array(type, {14, 13, dice.From({32, 37})}));
  const hlo::WindowDim side = {
      .size = dice.From({2, 3}), .stride = dice.From({1, 2}), .pad_high = dice.From({0, 1})};
  return {b.Op(Opcode::kReduceWindow, {x, b.Parameter(Shape::Array(type))},
               Attributes().Set(attr::kWindow, hlo::Window{side, side, {}}), {},
               {b.Combiner(dice.From({Opcode::kAdd, Opcode::kMaximum}), type)})};
}

// Rounds of reductions along `dim`, each of which uses the one before.
Values Normalized(Dice& dice, Value x, int64_t dim) {
  Values results;
  for (int64_t rounds = dice.Between(1, 3); rounds > 0; --rounds) {
    const Value row = dice.OneIn(3) ? ReduceMax(x, {dim}) : ReduceSum(x * x, {dim});
    if (dice.OneIn(3)) results.push_back(Convert(row * 2, kBf16));
    if (dice.OneIn(4)) results.push_back(ArgMax(x, dim));
    x = x - Broadcast(row / 4096, x.dims(), OtherDims(x.rank(), Dims{dim}));
  }
  // The host keeps the matmul's operand as bf16.
  if (dice.OneIn(2)) {
    const Value ones = x.builder().Full(Shape::Array(x.type(), {x.dim(1), 2}), 1);
    results.push_back(MatMul(Tanh(x), ones));
  }
  results.insert(results.begin(), dice.OneIn(4) ? ReduceSum(x, {dim}) : x);
  return results;
}

Values ShortRows(Dice& dice, hlo::Builder& b) {
  if (dice.OneIn(3)) return Pooling(dice, b);
  const int64_t dim = dice.Below(2);
  Dims dims = {dice.From({1024, 1100})};
  dims.insert(dims.begin() + dim, dice.From({2, 3, 10, dim == 0 ? 33 : 5, dim == 0 ? 50 : 15}));
  return Normalized(dice, b.Parameter(Shape::Array(dice.From({kF32, kF32, kBf16}), dims)), dim);
}

TEST(LoopForms, ShortReductionsAreSpelledOutInTheContractsOrder) {
  CheckForms(20, ShortRows, [](const isa::Loop& loop, const HostPlanning&) {
    return UnrollShortReductions(loop).has_value();
  });
}

// The ops are emitted recursively.
TEST(LoopForms, ALongProgramIsNotUnrolledWhateverItsCombiner) {
  using Op = isa::VectorOp;
  isa::Loop loop;
  loop.add_sizes(1024);
  loop.add_sizes(8);
  loop.set_reduced_dims(1);
  isa::VectorProgram& program = *loop.mutable_program();
  int value = Append(program, Op::CONSTANT, kF32, {});
  Op& reduce = *program.mutable_ops(Append(program, Op::REDUCE, kF32, {}));
  isa::VectorProgram& combiner = *loop.add_combiners();
  const int argument = Append(combiner, Op::ARGUMENT, kF32, {});
  for (int i = 0; i < 100; ++i) {
    Append(combiner, Op::RESULT, kF32, {argument}, i);
    reduce.mutable_operands()->Resize(2 * (i + 1), value);
  }
  for (int i = 0; i < 1000; ++i) value = Append(program, Op::NEGATE, kF32, {value});
  EXPECT_FALSE(UnrollShortReductions(loop).has_value());
}

Values LongColumns(Dice& dice, hlo::Builder& b) {
  const Shape shape = Shape::Array(dice.From({kF32, kBf16}), {dice.From({4100, 8200}), 17});
  const Value x = Convert(b.Parameter(shape), kF32);
  // Without the infinities, which would make every sum a NaN.
  return Normalized(dice, Select(Lt(Abs(x), 10), x, 1), 0);
}

TEST(LoopForms, LongColumnsAreNormalizedInPasses) {
  CheckForms(6, LongColumns, [](const isa::Loop& loop, const HostPlanning& planning) {
    return PlanColumnPasses(loop, planning) != nullptr;
  });
}

}  // namespace
}  // namespace systola::random
