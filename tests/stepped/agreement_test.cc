#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "driver/chip_file.h"
#include "driver/random_inputs.h"
#include "hlo/text/printer.h"
#include "systolic/chip.h"
#include "systolic/plan.h"
#include "systolic/tile_layout.h"
#include "tensor/testing.h"
#include "tests/random/dice.h"
#include "tests/random/generator/generator.h"
#include "tests/stepped/testing.h"

namespace systola {
namespace {

using random::Dice;

CompileOptions RandomTarget(Dice& dice) {
  const auto between = [&](int least, int most) {
    return static_cast<int>(dice.Between(least, most));
  };
  Chip chip = Must(FindChip(kDefaultChip));
  chip.set_cores(between(1, 3));
  chip.set_mxus_per_core(between(1, 5));
  chip.set_mxu_rows(dice.From({1, 2, 3, 8, 16, 128}));
  chip.set_mxu_columns(dice.From({1, 2, 5, 8, 19, 128}));
  chip.set_row_padding(dice.From({1, 3, 8}));
  chip.set_weight_double_buffering(dice.OneIn(2));
  chip.set_overlap_tiles(dice.OneIn(2));
  return {.chip = chip,
          .precision = dice.From(
              {hlo::Precision::kDefault, hlo::Precision::kHigh, hlo::Precision::kHighest})};
}

// Any plan must give the same bits, and not only the one that the compiler likes.
void ScramblePlans(Dice& dice, isa::Executable& executable) {
  for (isa::Step& step : *executable.mutable_steps()) {
    isa::Plan& plan = *step.mutable_plan();
    plan.set_double_buffered(dice.OneIn(2));
    if (step.has_loop()) {
      const int64_t points = Product(step.loop().sizes());
      plan.set_block_points(CeilDiv(points, dice.Between(1, 12)));
    }
    if (!step.has_contraction()) continue;
    const isa::ContractionAxes axes(step.contraction());
    plan.set_core_axis(dice.From({isa::Plan::BATCH, isa::Plan::M, isa::Plan::N}));
    plan.set_n_outermost(dice.OneIn(2));
    plan.set_block_batch(dice.Between(1, axes.batch.size));
    plan.set_block_m(dice.Between(1, axes.m.size));
    plan.set_block_n(dice.Between(1, axes.n.size));
    plan.set_block_k(dice.Between(1, axes.k.size));
  }
}

// The fast engine reports the clock's closed form, and the stepped one what it counted.
void ExpectAgreement(const isa::Executable& executable, uint64_t seed) {
  const std::vector<Shape> shapes = isa::ShapesOf(executable.parameters());
  std::vector<Tensor> arguments = RandomInputs(shapes, seed);
  for (size_t i = 0; seed % 3 == 0 && i < shapes.size(); ++i) {
    arguments[i] = AwkwardTensor(shapes[i], seed + i);
  }
  const Outcome fast = Must(RunOn(PlanFastHost, executable, arguments));
  const Outcome stepped = Must(RunOn(PlanSteppedHost, executable, arguments));
  EXPECT_TRUE(SameBits(stepped.results, fast.results));
  EXPECT_EQ(stepped.timeline.device.array_cycles, fast.timeline.device.array_cycles);
}

std::string RandomDot(Dice& dice) {
  using Types = std::pair<std::string_view, std::string_view>;
  const auto [operand, result] = dice.From<Types>({{"f32", "f32"},
                                                   {"f32", "f32"},
                                                   {"bf16", "bf16"},
                                                   {"f8e4m3fn", "f32"},
                                                   {"s8", "s32"},
                                                   {"s64", "s64"},
                                                   {"f64", "f64"}});
  const std::array sizes = {dice.Between(1, 3), dice.Between(1, 40), dice.Between(2, 40),
                            dice.Between(1, 40)};
  return absl::Substitute(R"(ENTRY main {
    x = $0[$2,$3,$4] parameter(0)
    w = $0[$2,$4,$5] parameter(1)
    bias = $1[$5] parameter(2)
    y = $1[$2,$3,$5] dot(x, w), lhs_batch_dims={0}, rhs_batch_dims={0},
        lhs_contracting_dims={2}, rhs_contracting_dims={1}
    biases = $1[$2,$3,$5] broadcast(bias), dimensions={2}
    ROOT z = add(y, biases)
  })",
                          operand, result, sizes[0], sizes[1], sizes[2], sizes[3]);
}

TEST(SteppedEngine, AgreesOnContractionsUnderAnyPlan) {
  for (uint64_t seed = 0; seed < 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const std::string text = RandomDot(dice);
    isa::Executable executable = CompileText(text, RandomTarget(dice));
    ScramblePlans(dice, executable);
    ExpectAgreement(executable, seed);
    for (const isa::Step& step : executable.steps()) {
      if (!step.has_contraction()) continue;
      EXPECT_EQ(isa::TileLayout(step).bytes, isa::Footprint(step.contraction()).Bytes(step.plan()));
    }
  }
}

TEST(SteppedEngine, FitsTheCompilersPlansInASmallVectorMemory) {
  for (uint64_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    CompileOptions target = RandomTarget(dice);
    target.chip->set_mxu_rows(dice.From({4, 8}));
    target.chip->set_mxu_columns(dice.From({4, 8}));
    target.chip->set_vmem_mib(dice.From({3, 8, 32}) / 1024.0);
    target.chip->set_scoped_vmem_mib(target.chip->vmem_mib());
    ExpectAgreement(CompileText(RandomDot(dice), target), seed);
  }
}

TEST(SteppedEngine, AgreesOnRandomPrograms) {
  for (uint64_t seed = 0; seed < 800 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const std::string text = hlo::Print(Must(random::GenerateProgram(seed)));
    isa::Executable executable = CompileText(text, RandomTarget(dice));
    if (std::ranges::any_of(executable.steps(), &isa::Step::has_infeed)) continue;
    if (!dice.OneIn(4)) ScramblePlans(dice, executable);
    ExpectAgreement(executable, seed);
  }
}

TEST(SteppedEngine, CarriesAReductionAcrossBlocks) {
  isa::Executable executable = CompileText(R"(
    sum {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT c = f32[] add(a, b)
    }
    ENTRY main {
      x = f32[3,20000] parameter(0)
      zero = f32[] constant(0)
      ROOT y = f32[3] reduce(x, zero), dimensions={1}, to_apply=sum
    })",
                                           {});
  for (const int64_t points : {1, 1000, 4096, 5000, 9000, 45000}) {
    SCOPED_TRACE(points);
    executable.mutable_steps(0)->mutable_plan()->set_block_points(points);
    ExpectAgreement(executable, 1);
  }
}

// The product underflows to -0, which a padded cell would turn into +0 if it added +0.
TEST(SteppedEngine, KeepsANegativeZeroThroughPadding) {
  std::vector<Tensor> arguments = {Tensor(ElementType::kF32, {2, 2}),
                                   Tensor(ElementType::kF32, {2, 2})};
  for (int64_t i = 0; i < 4; ++i) {
    arguments[0].SetBits(i, std::bit_cast<uint32_t>(-1e-30f));
    arguments[1].SetBits(i, std::bit_cast<uint32_t>(1e-30f));
  }
  const Outcome outcome =
      Must(RunOn(PlanSteppedHost, CompileText(MatmulText(2, 2, 2), {}), arguments));
  for (const double sum : Doubles(outcome.results[0])) EXPECT_TRUE(sum == 0 && std::signbit(sum));
}

// Figures printed by SCALE-Sim v3 (scalesim-project/SCALE-Sim, commit 1d62b68). Each is the index
// of the last cycle, so a count is one more.
TEST(SteppedEngine, CountsWhatScaleSimDoes) {
  struct Row {
    int rows, columns, m, k, n, last_cycle;
  };
  Chip chip = Must(ReadChipFile("examples/chips/plain-128.txtpb"));
  for (const Row row :
       {Row{128, 128, 7, 5, 3, 388}, Row{128, 128, 127, 129, 130, 2035},
        Row{128, 128, 1, 768, 256, 4595}, Row{32, 32, 300, 200, 10, 2757},
        Row{8, 8, 9, 17, 33, 464}, Row{32, 8, 100, 70, 30, 2039}, Row{8, 32, 100, 70, 30, 1313}}) {
    chip.set_mxu_rows(row.rows);
    chip.set_mxu_columns(row.columns);
    const isa::Executable executable = CompileText(MatmulText(row.m, row.k, row.n), {.chip = chip});
    const std::vector<Tensor> arguments = RandomInputs(isa::ShapesOf(executable.parameters()), 0);
    for (const HostPlanner engine : {PlanFastHost, PlanSteppedHost}) {
      EXPECT_EQ(Must(RunOn(engine, executable, arguments)).timeline.device.array_cycles,
                row.last_cycle + 1);
    }
  }
}

}  // namespace
}  // namespace systola
