// Programs of the forms that the host plan takes short cuts through, which are too large and too
// particular for the general generator to hit often.

#include <cmath>

#include "driver/program.h"
#include "hlo/ops.h"
#include "hlo/testing.h"
#include "hlo/text/printer.h"
#include "systolic/host/host_plan.h"
#include "systolic/matmul/compact_formats.h"
#include "systolic/matmul/format_probe.h"
#include "systolic/matmul/many_tiny.h"
#include "systolic/matmul/matmul_kernel.h"
#include "systolic/validate.h"
#include "tests/random/check.h"
#include "tests/random/dice.h"

namespace systola::random {
namespace {

using hlo::Comparison;
using hlo::Value;
using hlo::Values;
using enum ElementType;

Value PerRow(Value rows, Value x) { return Broadcast(rows, x.dims(), Sequence(x.rank() - 1)); }

// Of the module's first contraction.
MatmulPlan MatmulPlanOf(const hlo::Module& module) {
  const Program program = Must(Program::Compile(module.Clone()));
  for (const auto& kernel : PlanFastHost(*program.executable(), 2).kernels) {
    if (const auto* matmul = dynamic_cast<const MatmulKernel*>(kernel.get())) return matmul->plan();
  }
  std::abort();
}

struct AttentionForm {
  Dims batch = {2};
  int64_t queries = 130;
  int64_t keys = 130;
  int64_t width = 8;
  Comparison shows = Comparison::kLe;
  int64_t shift = 0;
  double hidden_score = -INFINITY;
  double value_scale = 1;
  ElementType score_type = kF32;
  hlo::Precision precision = hlo::Precision::kDefault;
  bool gives_scores = false;
  bool gives_shares = false;
  bool sums_over_queries = false;
};

hlo::Module Attention(const AttentionForm& form) {
  hlo::Module module{.name = "attention"};
  hlo::Builder b(module, "main");
  const auto parameter = [&](int64_t rows, int64_t cols) {
    Dims dims = form.batch;
    dims.insert(dims.end(), {rows, cols});
    return b.Parameter(Shape::Array(kF32, dims));
  };
  const Value q = parameter(form.queries, form.width);
  const Value k = parameter(form.width, form.keys);
  const Value v = parameter(form.sums_over_queries ? form.queries : form.keys, form.width);
  const int64_t last = q.rank() - 1;
  const Value scores = Convert(MatMul(Tanh(q), k, form.precision), form.score_type);
  const Shape grid = Shape::Array(kS32, {form.queries, form.keys});
  const Value shown = Compare(form.shows, b.Iota(grid, 1), b.Iota(grid, 0) + form.shift);
  const Value masked = Select(Broadcast(shown, scores.dims(), {last - 1, last}),
                              Convert(scores, kF32) * 0.25, form.hidden_score);
  const Value powers = Exp(masked - PerRow(ReduceMax(masked, {last}), masked));
  const Value shares = powers / PerRow(ReduceSum(powers, {last}), powers);
  const Dims batch = Sequence(last - 1);
  Values results = {Dot(shares, form.value_scale == 1 ? v : v * form.value_scale,
                        {.lhs_contracting = {form.sums_over_queries ? last - 1 : last},
                         .rhs_contracting = {last - 1},
                         .lhs_batch = batch,
                         .rhs_batch = batch,
                         .precision = form.precision})};
  if (form.gives_scores) results.push_back(scores);
  if (form.gives_shares) results.push_back(shares);
  Must(b.Finish(b.Tuple(results)));
  return module;
}

TEST(HostPlan, AttentionOfAnyFormKeepsTheEvaluatorsBits) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    Dice dice(seed);
    const AttentionForm form = {
        .batch = dice.OneIn(4) ? Dims{2, 2} : Dims{2},
        .queries = dice.From({1, 30, 70, 70, 100}),
        .keys = dice.From({40, 128, 130, 200}),
        .width = dice.From({3, 16}),
        .shows = dice.From(
            {Comparison::kLe, Comparison::kLe, Comparison::kLt, Comparison::kGe, Comparison::kEq}),
        .shift = dice.From({0, 0, -20, 40}),
        .hidden_score = dice.From<double>({-INFINITY, -INFINITY, -1e30, -3}),
        // Products that underflow make sums of -0.
        .value_scale = dice.From({1.0, 1.0, 1e-37}),
        .score_type = dice.From({kF32, kF32, kBf16}),
        .precision = dice.OneIn(6) ? hlo::Precision::kHigh : hlo::Precision::kDefault,
        .gives_scores = dice.OneIn(6),
        .gives_shares = dice.OneIn(4),
        .sums_over_queries = dice.OneIn(5)};
    const hlo::Module module = Attention(form);
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
  }
}

TEST(HostPlan, AttentionIsOneKernelThatHoldsNoScores) {
  const AttentionForm form = {.batch = {4}, .queries = 512, .keys = 512};
  const Program program = Must(Program::Compile(Attention(form)));
  const isa::Executable& executable = *program.executable();
  const HostPlan plan = PlanFastHost(executable, 2);
  EXPECT_EQ(std::ranges::count(plan.kernels, nullptr), 2);
  constexpr int64_t kOneHeadsScores = int64_t{512} * 512 * 4;
  EXPECT_GT(PlainArena(executable).bytes, kOneHeadsScores);
  EXPECT_LT(plan.arena.bytes, kOneHeadsScores);
}

// A row chain would read such an operand through a pointer that is meant for other rows.
TEST(HostPlan, AnOperandThatMovesWithTheOtherOnesRowsIsInvalid) {
  isa::Executable executable = *Must(Program::Compile(Attention({}))).executable();
  ASSERT_EQ(MessageOf(isa::Validate(executable)), "ok");
  isa::Contraction& last = *executable.mutable_steps()->rbegin()->mutable_contraction();
  *last.mutable_rhs() = last.lhs();
  EXPECT_THAT(MessageOf(isa::Validate(executable)), testing::HasSubstr("moves along an axis"));
}

// Few rows take weights in a compact form, which must hold outliers, ragged edges and integers.
TEST(HostPlan, FewRowsTimesLargeWeightsKeepTheEvaluatorsBits) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Dice dice(seed);
    hlo::Module module{.name = "few_rows"};
    hlo::Builder b(module, "main");
    const int64_t depth = dice.From({256, 263});
    const bool transposed = seed >= 5;
    const ElementType type = std::array{kF32, kF32, kBf16, kS8, kU8}[seed % 5];
    const Value x = b.Parameter(Shape::Array(kF32, {dice.From({1, 1, 2}), depth}));
    const Value weights = Convert(
        b.Parameter(Shape::Array(type, transposed ? Dims{270, depth} : Dims{depth, 270})), kF32);
    // Cubes spread over more binades than a nibble can tell apart.
    Must(b.Finish(Dot(x, seed % 5 == 0 ? weights * weights * weights : weights,
                      {.lhs_contracting = {1}, .rhs_contracting = {transposed ? 1 : 0}})));
    EXPECT_EQ(MatmulPlanOf(module).format,
              type == kS8 ? &ByteFormat() : &TwelveBitFormat(BestFormat()));
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
  }
}

TEST(HostPlan, AWeightThatIsPackedTwoWaysKeepsTheEvaluatorsBits) {
  hlo::Module module{.name = "two_ways"};
  hlo::Builder b(module, "main");
  const Value x = Tanh(b.Parameter(Shape::Array(kF32, {20, 64})));
  const Value weight = b.Parameter(Shape::Array(kF32, {64, 64}));
  Must(b.Finish(b.Tuple(
      {MatMul(x, weight), Dot(x, weight, {.lhs_contracting = {1}, .rhs_contracting = {1}})})));
  EXPECT_EQ(MatmulPlanOf(module).panel_source, PanelSource::kCached);
  EXPECT_EQ(MessageOf(CheckProgram(module, 0)), "ok");
}

TEST(HostPlan, ManyTinyMatricesAreNotKeptPadded) {
  hlo::Module module{.name = "tiny_matrices"};
  hlo::Builder b(module, "main");
  const Shape shape = Shape::Array(kF32, {1000, 3, 3});
  const Value x = b.Parameter(shape);
  Must(b.Finish(MatMul(x, b.Parameter(shape), hlo::Precision::kHighest)));
  EXPECT_EQ(MatmulPlanOf(module).panel_source, PanelSource::kPerTask);
}

TEST(HostPlan, ManyTinyMatricesKeepTheEvaluatorsBits) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    Dice dice(seed);
    hlo::Module module{.name = "many_tiny"};
    hlo::Builder b(module, "main");
    const int64_t batch = dice.From({8, 32, 75});
    const int64_t depth = dice.From({2, 3, 32, 70});
    const auto operand = [&](int64_t& contracting) {
      Dims dims = {2, batch, dice.From({1, 3, depth > 3 ? 4 : 12})};
      contracting = dice.From({2, 3});
      dims.insert(dims.begin() + contracting, depth);
      const Value x = Convert(b.Parameter(Shape::Array(dice.From({kF32, kBf16}), dims)), kF32);
      return dice.OneIn(3) ? x * 3 : x;
    };
    int64_t lhs_k = 0;
    int64_t rhs_k = 0;
    const Value lhs = operand(lhs_k);
    const Value product = Dot(lhs, operand(rhs_k),
                              {.lhs_contracting = {lhs_k},
                               .rhs_contracting = {rhs_k},
                               .lhs_batch = {0, 1},
                               .rhs_batch = {0, 1}});
    Must(b.Finish(dice.OneIn(2) ? product : product + b.Parameter(product.shape())));
    const Program program = Must(Program::Compile(module.Clone()));
    EXPECT_TRUE(IsManyTiny(program.executable()->steps().rbegin()->contraction()));
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
  }
}

// The batch is innermost, as a depthwise convolution's channels are.
TEST(HostPlan, ThinMatricesAcrossTheBatchKeepTheEvaluatorsBits) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    hlo::Module module{.name = "depthwise"};
    hlo::Builder b(module, "main");
    const int64_t channels = dice.From({16, 37});
    const int64_t depth = dice.From({3, 9, 45});
    const auto operand = [&](int64_t side) {
      const int64_t k = dice.Below(2);
      const Dims dims = {k == 0 ? depth : side, k == 0 ? side : depth, channels};
      return std::pair(b.Parameter(Shape::Array(kF32, dims)), k);
    };
    auto lhs = operand(dice.From({33, 64, 100}));
    auto rhs = operand(dice.From({1, 3}));
    if (dice.OneIn(2)) std::swap(lhs, rhs);
    Must(b.Finish(Tanh(Dot(lhs.first, rhs.first,
                           {.lhs_contracting = {lhs.second},
                            .rhs_contracting = {rhs.second},
                            .lhs_batch = {2},
                            .rhs_batch = {2}}))));
    const Program program = Must(Program::Compile(module.Clone()));
    EXPECT_TRUE(IsManyTiny(program.executable()->steps().rbegin()->contraction()));
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
  }
}

TEST(HostPlan, IntegersAndDoublesAreMultipliedInRaggedBlocks) {
  for (const ElementType type : {kS32, kS64, kF64}) {
    hlo::Module module{.name = "ragged"};
    hlo::Builder b(module, "main");
    const Value x = b.Parameter(Shape::Array(type, {type == kS64 ? 66 : 67, 70}));
    Must(b.Finish(MatMul(x, b.Parameter(Shape::Array(type, {70, 101})))));
    ASSERT_EQ(MessageOf(CheckProgram(module, 0)), "ok") << hlo::Print(module);
  }
}

TEST(HostPlan, FewRowsTimesAComputedMatrixKeepTheEvaluatorsBits) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    hlo::Module module{.name = "few_rows"};
    hlo::Builder b(module, "main");
    const int64_t depth = dice.From({5, 16, 43});
    const Value x = b.Parameter(Shape::Array(kF32, {2, dice.From({1, 2, 4}), depth}));
    const Shape shape = Shape::Array(dice.From({kF32, kBf16}), {2, depth, 300});
    const Value cache =
        DynamicUpdateSliceInDim(b.Parameter(shape), SliceInDim(b.Parameter(shape), 2, 0, 1), 2,
                                b.Parameter(Shape::Array(kS32)));
    const Value part = SliceInDim(cache, 2, 0, dice.From({3, 64, 291, 300}));
    Must(b.Finish(b.Tuple({MatMul(x, Convert(part, kF32)), cache})));
    if (part.dim(2) > 4) EXPECT_EQ(MatmulPlanOf(module).panel_source, PanelSource::kInPlace);
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
  }
}

// The rows are cut into groups of any height, each with a micro-kernel of its own.
TEST(HostPlan, AnyNumberOfRowsKeepsTheEvaluatorsBits) {
  for (int64_t rows = 1; rows <= 62; ++rows) {
    hlo::Module module{.name = "rows"};
    hlo::Builder b(module, "main");
    const int64_t depth = rows % 25 == 0 ? 1100 : 20;
    const Value x = b.Parameter(Shape::Array(kF32, {rows, depth}));
    Must(b.Finish(MatMul(Tanh(x), b.Parameter(Shape::Array(kF32, {depth, 64})))));
    ASSERT_EQ(MessageOf(CheckProgram(module, rows)), "ok") << rows;
  }
}

TEST(HostPlan, ThreadsShareALongReductionAndKeepItsOrder) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Dice dice(seed);
    hlo::Module module{.name = "long_reduction"};
    hlo::Builder b(module, "main");
    const Dims dims = {dice.From({1, 1, 2, 3}), dice.From({18 * 4096, 70001})};
    const Value x = Tanh(b.Parameter(Shape::Array(kF32, dims)));
    const Value y = Convert(b.Parameter(Shape::Array(kS8, dims)), dice.From({kBf16, kS64, kF32}));
    Must(b.Finish(b.Tuple({ReduceSum(x * x, {1}), ReduceMax(x, {1}), x, ReduceSum(y, {1}),
                           ReduceMax(y, {0, 1}), ArgMax(x, 1)})));
    const HostPlan plan = PlanFastHost(*Must(Program::Compile(module.Clone())).executable(), 4);
    EXPECT_TRUE(std::ranges::any_of(plan.kernels, [](const auto& kernel) {
      return kernel != nullptr && kernel->shared_scratch_bytes() > 0;
    }));
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
  }
}

// Values are used again from far back, so that chains spill, fill up and feed one another.
hlo::Module Tangle(Dice& dice) {
  hlo::Module module{.name = "tangle"};
  hlo::Builder b(module, "main");
  const Dims dims = {dice.From({1, 3, 9, 19}), dice.From({32, 53, 75, 128, 213})};
  Values values;
  for (int i = 0; i < 4; ++i) {
    const Dims varying = i < 2 ? Dims{0, 1} : Dims{i - 2};
    const Value x = b.Parameter(Shape::Array(dice.From({kF32, kBf16}), Pick(dims, varying)));
    values.push_back(Convert(Broadcast(x, dims, varying), kF32));
  }
  for (int64_t steps = dice.From({5, 20, 70}); steps > 0; --steps) {
    const Value x = dice.OneIn(2) ? values.back() : dice.From(values);
    const Value y = dice.From(values);
    const Value z = dice.From(values);
    const int64_t choice = dice.Below(9);
    values.push_back(choice == 0   ? y - x
                     : choice == 1 ? x / y
                     : choice == 2 ? Tanh(x) + y
                     : choice == 3 ? Select(Lt(y, x), z, x)
                     : choice == 4 ? Select(Lt(y, z), x * x, 0.5)
                     : choice == 5 ? Convert(Convert(Max(x, y), kBf16), kF32)
                     : choice == 6 ? x - PerRow(ReduceSum(y, {1}), x)
                     : choice == 7 ? Unary(hlo::Opcode::kSine, x)
                                   : x + y);
  }
  Value total = values.back();
  for (const Value value : values) total = dice.OneIn(2) ? total + value : total;
  Must(b.Finish(b.Tuple({total, Convert(dice.From(values), kBf16), dice.From(values)})));
  return module;
}

TEST(HostPlan, TangledChainsKeepTheEvaluatorsBits) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const hlo::Module module = Tangle(dice);
    ASSERT_EQ(MessageOf(CheckProgram(module, seed)), "ok") << seed << "\n" << hlo::Print(module);
  }
}

}  // namespace
}  // namespace systola::random
