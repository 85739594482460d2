#include "compiler/compile.h"

#include "absl/strings/substitute.h"
#include "hlo/testing.h"
#include "systolic/chip.h"
#include "systolic/cost.h"
#include "systolic/listing.h"
#include "systolic/plan.h"

// What the back end makes of a program. The values are held to the evaluator in tests/random.
namespace systola::compiler {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view kSum = R"(sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
})";

isa::Executable Compiled(std::string_view text) {
  return Must(Compile(hlo::ParseOrDie(text), Must(FindChip(kDefaultChip))));
}

isa::Executable CompiledEntry(std::string_view body) {
  return Compiled(absl::StrCat(kSum, "\nENTRY main {", body, "}"));
}

std::vector<std::string> Steps(const isa::Executable& executable) {
  std::vector<std::string> steps;
  for (const isa::Step& step : executable.steps()) steps.push_back(isa::Summary(step));
  return steps;
}

TEST(Fusion, AChainThroughViewsIsOneLoop) {
  EXPECT_THAT(Steps(CompiledEntry(R"(
    x = f32[6,20] parameter(0)
    e = f32[6,20] exponential(x)
    r = f32[6,4,5] reshape(e)
    t = f32[4,6,5] transpose(r), dimensions={1,0,2}
    s = f32[2,6,5] slice(t), slice={[1:3], [0:6], [0:5]}
    ROOT n = f32[2,6,5] negate(s))")),
              ElementsAre("loop 2x6x5"));
}

TEST(Fusion, LayerNormReadsMemoryOnceAndAlsoStoresItsResidual) {
  EXPECT_THAT(Steps(CompiledEntry(R"(
    x = f32[8,64] parameter(0)
    y = f32[8,64] parameter(1)
    residual = f32[8,64] add(x, y)
    zero = f32[] constant(0)
    total = f32[8] reduce(residual, zero), dimensions={1}, to_apply=sum
    totals = f32[8,64] broadcast(total), dimensions={0}
    centred = f32[8,64] subtract(residual, totals)
    square = f32[8,64] multiply(centred, centred)
    variance = f32[8] reduce(square, zero), dimensions={1}, to_apply=sum
    scale = f32[8] rsqrt(variance)
    scales = f32[8,64] broadcast(scale), dimensions={0}
    normal = f32[8,64] multiply(centred, scales)
    ROOT all = (f32[8,64], f32[8,64], f32[8]) tuple(normal, residual, scale))")),
              ElementsAre("loop 8x64 reducing 64"));
}

TEST(Fusion, AMatmulTakesItsProloguesAndItsEpilogue) {
  EXPECT_THAT(Steps(CompiledEntry(R"(
    x = f32[16,8] parameter(0)
    w = s8[16,32] parameter(1)
    scale = f32[32] parameter(2)
    rows = f32[8,16] transpose(x), dimensions={1,0}
    wide = f32[16,32] convert(w)
    scales = f32[16,32] broadcast(scale), dimensions={1}
    weights = f32[16,32] multiply(wide, scales)
    y = f32[8,32] dot(rows, weights), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    t = f32[8,32] tanh(y)
    ROOT narrow = bf16[8,32] convert(t))")),
              ElementsAre("contraction 8x16x32"));
}

TEST(Fusion, CostlyWorkIsNotRepeatedForEveryRow) {
  EXPECT_THAT(Steps(CompiledEntry(R"(
    x = f32[8,64] parameter(0)
    v = f32[64] parameter(1)
    e = f32[64] exponential(v)
    es = f32[8,64] broadcast(e), dimensions={1}
    ROOT y = f32[8,64] add(x, es))")),
              ElementsAre("loop 64", "loop 8x64"));
}

TEST(Fusion, AChainTooLongForOneKernelStoresNoBroadcast) {
  std::string body = "x0 = f32[8,64] parameter(0)\n";
  for (int i = 1; i <= 100; ++i) {
    absl::SubstituteAndAppend(&body, R"(
      c$0 = f32[] constant($0.5)
      all$0 = f32[8,64] broadcast(c$0), dimensions={}
      y$0 = f32[8,64] multiply(x$1, all$0)
      x$0 = f32[8,64] add(y$0, all$0))",
                              i, i - 1);
  }
  const isa::Executable executable = CompiledEntry(body);
  EXPECT_GT(executable.steps_size(), 1);
  for (const isa::Step& step : executable.steps()) {
    EXPECT_TRUE(std::ranges::any_of(step.loop().program().ops(), [](const isa::VectorOp& op) {
      return op.code() == isa::VectorOp::ADD;
    }));
  }
}

TEST(Fusion, SeveralKernelsReadANarrowArrayAndNoWideCopyOfIt) {
  const isa::Executable executable = CompiledEntry(R"(
    x = bf16[8,32,64] parameter(0)
    wide = f32[8,32,64] convert(x)
    zero = f32[] constant(0)
    columns = f32[64] reduce(wide, zero), dimensions={0,1}, to_apply=sum
    rows = f32[8,32] reduce(wide, zero), dimensions={2}, to_apply=sum
    ROOT both = (f32[64], f32[8,32]) tuple(columns, rows))");
  EXPECT_EQ(executable.steps_size(), 2);
  for (const isa::Buffer& buffer : executable.buffers()) EXPECT_LE(buffer.bytes(), 8 * 32 * 64 * 2);
}

TEST(Contraction, AGroupedConvolutionIsABatchOfMatmuls) {
  EXPECT_THAT(Steps(CompiledEntry(R"(
    x = f32[2,10,8] parameter(0)
    w = f32[3,4,12] parameter(1)
    ROOT y = f32[2,8,12] convolution(x, w), window={size=3}, dim_labels=b0f_0io->b0f,
        feature_group_count=2)")),
              ElementsAre("contraction 2 of 16x12x6"));
}

constexpr std::string_view kUpdate = R"(HloModule update$0
  ENTRY main {
    cache = f32[100,8] parameter(0)
    row = f32[1,8] parameter(1)
    at = s32[] parameter(2)
    ROOT next = f32[100,8] dynamic-update-slice(cache, row, at, at)
  })";

TEST(Buffers, OnlyADonatedArrayIsUpdatedInPlace) {
  const isa::Executable donated =
      Compiled(absl::Substitute(kUpdate, ", input_output_alias={ {}: (0, {}) }"));
  EXPECT_THAT(Steps(donated), ElementsAre("loop 8"));
  EXPECT_EQ(donated.results(0).buffer(), donated.parameters(0).buffer());
  EXPECT_THAT(Steps(Compiled(absl::Substitute(kUpdate, ""))), ElementsAre("loop 800", "loop 8"));
}

constexpr std::string_view kLoop = R"(
  more {
    state = (s32[], f32[100,8], f32[8,8]) parameter(0)
    i = s32[] get-tuple-element(state), index=0
    limit = s32[] constant($0)
    ROOT go = pred[] compare(i, limit), direction=$1
  }
  step {
    state = (s32[], f32[100,8], f32[8,8]) parameter(0)
    i = s32[] get-tuple-element(state), index=0
    rows = f32[100,8] get-tuple-element(state), index=1
    weights = f32[8,8] get-tuple-element(state), index=2
    row = f32[1,8] dynamic-slice(rows, i, i), dynamic_slice_sizes={1,8}
    new = f32[1,8] dot(row, weights), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    updated = f32[100,8] dynamic-update-slice(rows, new, i, i)
    stride = s32[] constant($2)
    next = s32[] add(i, stride)
    ROOT result = (s32[], f32[100,8], f32[8,8]) tuple(next, updated, weights)
  }
  ENTRY main {
    start = s32[] constant(3)
    rows = f32[100,8] parameter(0)
    weights = f32[8,8] parameter(1)
    first = (s32[], f32[100,8], f32[8,8]) tuple(start, rows, weights)
    last = (s32[], f32[100,8], f32[8,8]) while(first), condition=more, body=step
    ROOT result = f32[100,8] get-tuple-element(last), index=1
  })";

TEST(Buffers, ALoopCopiesNeitherItsWeightsNorWhatItUpdates) {
  EXPECT_THAT(Steps(Compiled(absl::Substitute(kLoop, 20, "LT", 5))),
              ElementsAre("loop 1", "loop 800", "while of 4 trips", "loop 1", "test", "loop 8",
                          "contraction 1x8x8", "loop 1", "repeat"));
}

TEST(Buffers, EitherBranchMayUpdateItsOperandInPlace) {
  EXPECT_THAT(Steps(Compiled(R"(HloModule m, input_output_alias={ {}: (0, {}) }
    keep { ROOT x = f32[800] parameter(0) }
    update {
      x = f32[800] parameter(0)
      at = s32[] constant(3)
      new = f32[2] iota(), iota_dimension=0
      ROOT y = f32[800] dynamic-update-slice(x, new, at)
    }
    ENTRY main {
      x = f32[800] parameter(0)
      p = pred[] parameter(1)
      ROOT y = f32[800] conditional(p, x, x), true_computation=update, false_computation=keep
    })")),
              ElementsAre("switch", "case", "loop 2", "case", "end"));
}

TEST(TripCount, FollowsTheCounter) {
  const auto loop = [](int limit, std::string_view direction, int stride) {
    return Steps(Compiled(absl::Substitute(kLoop, limit, direction, stride)))[2];
  };
  EXPECT_EQ(loop(18, "LE", 5), "while of 4 trips");
  EXPECT_EQ(loop(-3, "GT", -2), "while of 3 trips");
  EXPECT_EQ(loop(9, "NE", 3), "while of 2 trips");
  EXPECT_EQ(loop(0, "LT", 1), "while of 0 trips");
  EXPECT_EQ(loop(10, "NE", 3), "while");
  EXPECT_EQ(loop(INT32_MAX, "LE", 7), "while");
}

// The peak of HBM, in arrays, for ten matmuls in a row.
int64_t ArraysInHbm(int64_t side) {
  std::string body = absl::Substitute("x0 = f32[$0,$0] parameter(0)\n", side);
  for (int i = 1; i <= 10; ++i) {
    absl::SubstituteAndAppend(
        &body, "x$0 = dot(x$1, x0), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n", i,
        i - 1);
  }
  return CompiledEntry(body).peak_hbm_bytes() / (side * side * 4);
}

TEST(Buffers, AChainOfMatmulsNeedsTwoTemporariesAndKeepsSmallOnesOnTheChip) {
  EXPECT_EQ(ArraysInHbm(8192), 4);
  EXPECT_EQ(ArraysInHbm(128), 2);
}

TEST(Tiling, ALargeMatmulFitsTheVectorMemoryAndKeepsTheArraysBusy) {
  const isa::Executable executable = CompiledEntry(R"(
    x = bf16[8192,8192] parameter(0)
    ROOT y = bf16[8192,8192] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0})");
  const isa::Step& step = executable.steps(0);
  const ContractionCost cost(step.contraction(), executable);
  EXPECT_LE(isa::Footprint(step.contraction()).Bytes(step.plan()), 16 << 20);
  // TPU v4's peak is 275 TFLOP/s.
  EXPECT_NEAR(cost.Of(step.plan()).flops / cost.Of(step.plan()).seconds, 270e12, 6e12);
}

TEST(Lowering, AnUnknownKernelCanBePricedButNotRun) {
  const isa::Executable executable = CompiledEntry(R"(
    x = f32[8] parameter(0)
    ROOT y = f32[8] custom-call(x), custom_call_target="mystery")");
  EXPECT_THAT(Steps(executable), ElementsAre("opaque mystery"));
  EXPECT_THAT(executable.refusal(), HasSubstr("\"mystery\""));
}

}  // namespace
}  // namespace systola::compiler
