#include "compiler/passes/inline_calls.h"

#include <string>

#include "absl/strings/substitute.h"
#include "compiler/passes/testing.h"

namespace systola::compiler {
namespace {

constexpr std::string_view kCallees = R"(
  sub { b = f32[4] parameter(1)  a = f32[4] parameter(0)  r = subtract(a, b) }
  twice { a = f32[4] parameter(0)  b = f32[4] parameter(1)
          c = call(a, b), to_apply=sub  r = fusion(c, a), kind=kLoop, calls=sub }
  add { a = f32[] parameter(0)  b = f32[] parameter(1)  r = add(a, b) }
  plus_two { a = f32[] parameter(0)  two = f32[] constant(2)  r = call(a, two), to_apply=add }
  look_up { i = s32[] parameter(0)  table = f32[3] constant({5, 6, 7})
            s = dynamic-slice(table, i), dynamic_slice_sizes={1}  r = f32[] reshape(s) }
  send { a = f32[4] parameter(0)  t = after-all()  o = outfeed(a, t)  r = negate(a) })";

constexpr Example kExamples[] = {
    {"nested calls and fusions",
     "x = f32[4] parameter(0)  y = f32[4] parameter(1)  r = call(x, y), to_apply=twice",
     "x = f32[4] parameter(0)  y = f32[4] parameter(1)  c = subtract(x, y)  r = subtract(c, x)"},
    {"a side effect whose result is unused",
     "ROOT x = f32[4] parameter(0)  r = call(x), to_apply=send",
     "ROOT x = f32[4] parameter(0)  t = after-all()  o = outfeed(x, t)"},
    {"map", "x = f32[2,3] parameter(0)  r = map(x), dimensions={0,1}, to_apply=plus_two",
     R"(x = f32[2,3] parameter(0)  two = f32[] constant(2)
        b = f32[2,3] broadcast(two), dimensions={}  r = add(x, b))"},
    {"asynchronous call",
     R"(x = f32[4] parameter(0)
        s = ((f32[4], f32[4]), f32[4], s32[]) async-start(x, x), calls=sub
        u = ((f32[4], f32[4]), f32[4], s32[]) async-update(s)  r = f32[4] async-done(u))",
     R"(x = f32[4] parameter(0)  in = tuple(x, x)  out = subtract(x, x)  z = s32[] constant(0)
        s = tuple(in, out, z)  r = get-tuple-element(s), index=1)"},
    {"asynchronous copy", "x = f32[4] parameter(0)  s = copy-start(x)  r = copy-done(s)",
     R"(x = f32[4] parameter(0)  c = copy(x)  z = u32[] constant(0)  s = tuple(c, x, z)
        r = get-tuple-element(s), index=0)"},
    {"asynchronous collectives",
     R"(x = f32[4] parameter(0)  a = all-reduce-start(x), to_apply=add  b = all-reduce-done(a)
        c = (f32[4], f32[4]) all-gather-start(b), dimensions={0}  r = all-gather-done(c))",
     R"(x = f32[4] parameter(0)  b = all-reduce(x), to_apply=add
        g = f32[4] all-gather(b), dimensions={0}  c = tuple(b, g)
        r = get-tuple-element(c), index=1)"},
    {"add-dependency", "x = f32[4] parameter(0)  t = after-all()  r = add-dependency(x, t)",
     "x = f32[4] parameter(0)"},
};

TEST(InlineCalls, Examples) { ExpectRewrites(InlineCalls, kCallees, kExamples); }

TEST(InlineCalls, LoopsOverAMapThatIsNotElementwise) {
  const hlo::Module before =
      ParseExample(kCallees, "i = s32[2,5] parameter(0)  r = map(i), to_apply=look_up");
  hlo::Module after = before.Clone();
  EXPECT_TRUE(Must(InlineCalls(after)));
  EXPECT_EQ(after.entry->root->opcode, hlo::Opcode::kReshape);
  EXPECT_THAT(after, hlo::EvaluatesLike(before));
}

TEST(InlineCalls, AnInstructionWithoutASourceLineTakesItsCalls) {
  hlo::Module module = hlo::ParseOrDie(R"(
    inner { x = f32[] parameter(0)  r = negate(x), metadata={op_name="neg"} }
    outer {
      x = f32[] parameter(0)
      y = abs(x), metadata={source_file="library.py" source_line=3}
      r = call(y), to_apply=inner
    }
    ENTRY main {
      x = f32[] parameter(0)
      r = call(x), to_apply=outer, metadata={source_file="model.py" source_line=7}
    })");
  ASSERT_TRUE(Must(InlineCalls(module)));
  const hlo::Instruction& negate = *module.entry->root;
  EXPECT_EQ(negate.origin->op_name.view(), "neg");
  EXPECT_EQ(negate.origin->source_file.view(), "model.py");
  EXPECT_EQ(negate.origin->source_line, 7);
  EXPECT_EQ(negate.operands[0]->origin->source_line, 3);
}

TEST(InlineCalls, RefusesExponentialGrowth) {
  std::string text = "f0 { x = f32[] parameter(0)  r = negate(x) }\n";
  for (int i = 1; i <= 80; ++i) {
    text += absl::Substitute(
        "f$0 { x = f32[] parameter(0)  y = call(x), to_apply=f$1  r = call(y), to_apply=f$1 }\n", i,
        i - 1);
  }
  hlo::Module module = hlo::ParseOrDie(text);
  EXPECT_THAT(MessageOf(InlineCalls(module)), testing::HasSubstr("would add more than 2000000"));
}

}  // namespace
}  // namespace systola::compiler
