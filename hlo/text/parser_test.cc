#include "hlo/text/parser.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing.h"
#include "hlo/text/printer.h"

namespace systola::hlo {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

Module Parse(std::string_view text) { return Must(ParseModule(std::string(text), "t.hlo")); }

// `body` may use x, and the computations f and g.
Module ParseBody(std::string_view body) {
  return Parse(absl::StrCat("f { a = f32[] parameter(0) }\ng { a = f32[] parameter(0) }\n",
                            "ENTRY main { x = f32[4] parameter(0)\n", body, "\n}"));
}

template <typename T>
T AttributeOf(std::string_view operation, Key<T> key) {
  return ParseBody(absl::StrCat("y = f32[4] ", operation)).entry->root->Get(key);
}

TEST(Parser, BuildsTheGraph) {
  const Module module = Parse(R"(HloModule m, replica_count=2, num_partitions=4,
      input_output_alias={ {1}: (0, {2}, must-alias), {0}: 1 }
    ENTRY %main (p: f32[2], q: f32[2]) -> f32[2] {
      %q = f32[2]{0} parameter(1)  // Out of order.
      %p = f32[2]{0} parameter(0)
      ROOT %root = f32[2] subtract(f32[2]{0} %p, /*index=1*/q)
      root.1 = f32[2] negate(root)
    }
    unused { root = s32[] constant(1) }, execution_thread="host")");
  EXPECT_EQ(module.name, "m");
  EXPECT_EQ(module.replica_count, 2);
  EXPECT_EQ(module.num_partitions, 4);
  ASSERT_EQ(module.aliases.size(), 2);
  EXPECT_THAT(module.aliases[0].output_path, ElementsAre(1));
  EXPECT_THAT(module.aliases[0].parameter_path, ElementsAre(2));
  EXPECT_EQ(module.aliases[1].parameter, 1);
  ASSERT_EQ(module.computations.size(), 2);
  EXPECT_EQ(module.entry, module.computations[0].get());
  EXPECT_THAT(module.computations[1]->annotations,
              ElementsAre(Pair("execution_thread", "\"host\"")));
  const Instruction& root = *module.entry->root;
  EXPECT_EQ(root.opcode, Opcode::kSubtract);
  EXPECT_THAT(root.operands, ::testing::ElementsAreArray(module.entry->Parameters()));
  EXPECT_EQ(root.name(), "root");
  EXPECT_EQ(root.origin->line, 6);
  EXPECT_EQ(root.origin->column, 27);
  EXPECT_THAT(module.notices, IsEmpty());
}

TEST(Parser, DefaultsToTheLastComputationAndInstruction) {
  const Module module =
      Parse("a { x = s32[] constant(1) } entry { x = s32[] constant(2) y = negate(x) }");
  EXPECT_EQ(module.entry->name, "entry");
  EXPECT_EQ(module.entry->root->name(), "y");
}

TEST(Parser, ReadsShapes) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"f32[ 2, 0 ]", "f32[2,0]"},
      {"BF16[<=8,3]{0,1}", "bf16[<=8,3]{0,1}"},
      {"s4[8,128]{1,0:T(8,128)(8,1)E(4)S(1)}", "s4[8,128]{1,0:T(8,128)(8,1)E(4)S(1)}"},
      {"f32[4,4]{1,0:D(D,C)T(*,2)#(u32)*(u64)P(s8[4]{0})}",
       "f32[4,4]{1,0:D(D,C)T(*,2)#(u32)*(u64)P(s8[4]{0})}"},
      {"u32[]{:S(2)}", "u32[]{:S(2)}"},
      {"((), (token[], /*index=1*/opaque[]))", "((), (token[], opaque[]))"},
      {"b(f32[2]{0})", "f32[2]{0}"},
  };
  for (const auto& [written, read] : cases) {
    const Module module = ParseBody(absl::StrCat("y = ", written, " parameter(1)"));
    EXPECT_EQ(ToStringWithLayout(module.entry->root->shape), read);
  }
}

TEST(Parser, ReadsNumbersToTheBit) {
  const std::tuple<std::string_view, std::string_view, uint64_t> cases[] = {
      {"f32", "1e-05", 0x3727c5ac},
      {"f32", "-0", 0x80000000},
      {"f32", "-inf", 0xff800000},
      {"f32", "-nan", 0xffc00000},
      {"f32", "nan(0x1)", 0x7f800001},
      {"f32", "3.40282347e+38", 0x7f7fffff},
      {"f32", "1e-45", 1},
      {"f64", "1e-999", 0},
      {"bf16", "+.5", 0x3f00},
      {"f16", "65504", 0x7bff},
      {"f8e4m3fn", "448", 0x7e},
      {"f4e2m1fn", "6", 7},
      {"s4", "-8", 0xf8},
      {"u64", "18446744073709551615", ~uint64_t{0}},
      {"pred", "TRUE", 1},
      {"s64", "-9223372036854775808", uint64_t{1} << 63},
      {"pred", "0", 0},
  };
  for (const auto& [type, number, bits] : cases) {
    const Module module = ParseBody(absl::StrCat("y = ", type, "[1] constant({", number, "})"));
    EXPECT_EQ(module.entry->root->literal.at(0).GetBits(0), bits) << type << " " << number;
  }
}

TEST(Parser, ReadsLiteralsRowMajorAndDepthFirst) {
  const Module module = ParseBody(R"(y = (s32[2,2]{0,1}, (c64[], f32[2,0]))
      constant(({ /*i0=0*/ {1, 2}, {3, 4} }, ((5, -6), {{}, {}}))))");
  const std::vector<Tensor>& arrays = module.entry->root->literal;
  ASSERT_EQ(arrays.size(), 3);
  EXPECT_EQ(arrays[0].GetInteger(1), 2);
  EXPECT_EQ(ElementToString(arrays[1], 0), "(5, -6)");
  EXPECT_THAT(arrays[2].dims(), ElementsAre(2, 0));
}

TEST(Parser, LeavesAnElidedLiteralEmpty) {
  EXPECT_THAT(ParseBody("y = f32[1000000,1000000] constant({...})").entry->root->literal,
              IsEmpty());
  EXPECT_THAT(ParseBody("y = (s32[], f32[99]) constant((1, {...}))").entry->root->literal,
              IsEmpty());
}

TEST(Parser, TypesAttributes) {
  EXPECT_EQ(AttributeOf("compare(x, x), direction=GE", attr::kDirection), Comparison::kGe);
  EXPECT_EQ(AttributeOf("compare(x, x), direction=eq, type=totalorder", attr::kComparisonType),
            "TOTALORDER");
  EXPECT_EQ(AttributeOf("compare(x, x), direction=LT, order=TOTAL", attr::kComparisonType),
            "TOTALORDER");
  EXPECT_EQ(AttributeOf("slice(x), slice={[1:4:2], [0:3]}", attr::kSlice),
            (Slices{{1, 4, 2}, {0, 3, 1}}));
  EXPECT_EQ(AttributeOf("pad(x, x), padding=-1_2_3x0_-4", attr::kPadding),
            (Padding{{-1, 2, 3}, {0, -4, 0}}));
  EXPECT_EQ(AttributeOf("dot(x, x), operand_precision={HIGHEST,high}", attr::kOperandPrecision),
            (Precisions{Precision::kHighest, Precision::kHigh}));
  EXPECT_EQ(
      AttributeOf("batch-norm-training(x, x, x), epsilon=1e-05, feature_index=0", attr::kEpsilon),
      1e-05);
  EXPECT_EQ(AttributeOf(R"(copy(x), backend_config="{\"a\":\n1}")", attr::kBackendConfig),
            "{\"a\":\n1}");
  EXPECT_EQ(AttributeOf(R"(copy(x), backend_config={"a":{"b":"}\\"}})", attr::kBackendConfig),
            R"({"a":{"b":"}\\"}})");
}

TEST(Parser, ReadsAConvolutionsWindowAndLabels) {
  constexpr std::string_view kConvolution =
      "convolution(x, x), dim_labels=0bf1_1oi0->0b1f, window={pad=-1_2x0_0 size=3x5 stride=2x1 "
      "lhs_dilate=1x4 rhs_dilate=6x1 rhs_reversal=0x1}";
  EXPECT_EQ(AttributeOf(kConvolution, attr::kWindow),
            (Window{{3, 2, -1, 2, 1, 6, false}, {5, 1, 0, 0, 4, 1, true}}));
  EXPECT_EQ(AttributeOf(kConvolution, attr::kDimLabels),
            (ConvLabels{1, 2, {0, 3}, 2, 1, {3, 0}, 1, 3, {0, 2}}));
}

TEST(Parser, WritesOutReplicaGroups) {
  const std::pair<std::string_view, Groups> cases[] = {
      {"{}", {}},
      {"{{0,3},{2,1}}", {{0, 3}, {2, 1}}},
      {"[2,3]<=[6]", {{0, 1, 2}, {3, 4, 5}}},
      {"[2,4]<=[4,2]T(1,0)", {{0, 2, 4, 6}, {1, 3, 5, 7}}},
      {"[1,8]<=[2,2,2]T(1,2,0)", {{0, 4, 1, 5, 2, 6, 3, 7}}},
      {"mesh['x'=2,'y'=3] {'y'}", {{0, 1, 2}, {3, 4, 5}}},
      {"mesh['x'=2,'y'=3] {'x'}", {{0, 3}, {1, 4}, {2, 5}}},
      {"mesh['x'=2,'y'=2,'z'=2] {'z','x'}", {{0, 4, 1, 5}, {2, 6, 3, 7}}},
      {"mesh['x'=8] {'x':(2)2}", {{0, 2}, {1, 3}, {4, 6}, {5, 7}}},
      {"mesh['x'=2,'y'=2], device_ids=([2,2]T(1,0)) {'y'}", {{0, 2}, {1, 3}}},
      {"mesh['x'=2,'y'=2], device_ids=(3,2,1,0) {'x'}", {{3, 1}, {2, 0}}},
  };
  for (const auto& [written, groups] : cases) {
    const std::string operation =
        absl::StrCat("all-reduce(x), replica_groups=", written, ", to_apply=f");
    EXPECT_EQ(AttributeOf(operation, attr::kReplicaGroups), groups) << written;
  }
}

TEST(Parser, OrdersCalleesWhateverTheTextsOrder) {
  for (std::string_view operation : {
           "while(x), body=g, condition=f",
           "conditional(x, x, x), false_computation=g, true_computation=%f",
           "conditional(x, x, x), branch_computations={f, g}",
           "select-and-scatter(x, x, x), scatter=g, select=f",
           R"(custom-call(), custom_call_target="t", called_computations={f,g})",
       }) {
    const Module module = ParseBody(absl::StrCat("y = f32[4] ", operation));
    EXPECT_THAT(module.entry->root->callees,
                ElementsAre(module.computations[0].get(), module.computations[1].get()))
        << operation;
  }
}

TEST(Parser, ExpandsShorthand) {
  const Module module = Parse(R"(ENTRY main {
    t = (s32[], (f32[2,3], f32[])) parameter(0)
    r = reduce(negate(t#1#0), f32[] constant(0)), dimensions={0}, to_apply={
      t = f32[] parameter(0)
      ROOT s = add(t, f32[] parameter(1))
    }
  })");
  EXPECT_EQ(Print(module), R"(HloModule main

r_callee {
  t = f32[] parameter(0)
  parameter = f32[] parameter(1)
  ROOT s = f32[] add(t, parameter)
}

ENTRY main {
  t = (s32[], (f32[2,3], f32[])) parameter(0)
  get-tuple-element = (f32[2,3], f32[]) get-tuple-element(t), index=1
  get-tuple-element.1 = f32[2,3] get-tuple-element(get-tuple-element), index=0
  negate = f32[2,3] negate(get-tuple-element.1)
  constant = f32[] constant(0)
  ROOT r = f32[3] reduce(negate, constant), dimensions={0}, to_apply=r_callee
}
)");
}

TEST(Parser, WrapsAbbreviatedAsyncOperations) {
  const std::string printed = Print(ParseBody(R"(
    s = ((f32[4]), f32[2], s32[]) slice-start(x), slice={[0:2]}, async_execution_thread="t"
    u = ((f32[4]), f32[2], s32[]) slice-update(s)
    d = f32[2] slice-done(u))"));
  EXPECT_THAT(printed, HasSubstr(R"(async_slice {
  parameter = f32[4] parameter(0)
  ROOT s = f32[2] slice(parameter), slice={[0:2]}
})"));
  EXPECT_THAT(printed,
              HasSubstr(R"(async-start(x), calls=async_slice, async_execution_thread="t")"));
  EXPECT_THAT(printed, HasSubstr("async-update(s)\n  ROOT d = f32[2] async-done(u)\n"));
}

TEST(Parser, TracesInstructionsToTheirSource) {
  const Module module = Parse(R"(HloModule m
    FileNames 1 "a.py" 2 "b.py"
    FunctionNames
    FileLocations 1 {file_name_id=1 line=5} 2 {file_name_id=2 function_name_id=1 line=9 column=2}
    StackFrames 1 {file_location_id=1 parent_frame_id=1} 2 {file_location_id=2 parent_frame_id=2}
    ENTRY main {
      a = f32[] parameter(0), metadata={op_name="w[\'k\']" stack_frame_id=2}
      b = f32[] negate(a), metadata={op_type="Neg" source_file="c.py" source_line=7 profile_type={1}}
      c = f32[] negate(b), metadata={stack_frame_id=99}
    })");
  const auto source_of = [&](int id) {
    const Origin& origin = *module.entry->instructions[id]->origin;
    return absl::StrCat(origin.op_name.view(), "@", origin.source_file.view(), ":",
                        origin.source_line);
  };
  EXPECT_EQ(source_of(0), "w['k']@b.py:9");
  EXPECT_EQ(source_of(1), "@c.py:7");
  EXPECT_EQ(source_of(2), "@:0");
}

TEST(Parser, KeepsAnUnknownAttributeAndWarnsOnce) {
  const Module module = Parse(R"(HloModule m, vintage=2031
ENTRY main {
  a = f32[] parameter(0), flavour={sweet=[1,2]}
  b = f32[] negate(a), FLAVOUR=[2]<=[2]T(0), shade="dark"
})");
  EXPECT_THAT(
      module.notices,
      ElementsAre("t.hlo:1:14: warning: unknown attribute 'vintage' on the module is ignored",
                  "t.hlo:3:27: warning: unknown attribute 'flavour' on parameter is ignored",
                  "t.hlo:4:46: warning: unknown attribute 'shade' on negate is ignored"));
  EXPECT_THAT(module.entry->root->origin->annotations,
              ElementsAre(Pair("flavour", "[2]<=[2]T(0)"), Pair("shade", "\"dark\"")));
}

TEST(Parser, IgnoresLineEndingsByteOrderMarkAndLetterCase) {
  const std::string clean = R"(HloModule m, is_scheduled=true
ENTRY main {  // A comment.
  x = f32[2] parameter(0), sharding={
    replicated}
  ROOT y = pred[2] compare(x, x), direction=LT
}
)";
  for (const std::string& variant : {
           "\xef\xbb\xbf" + absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
           absl::StrReplaceAll(clean, {{"\n", "\r"}}),
           absl::StrReplaceAll(clean, {{"HloModule", "HLOMODULE"},
                                       {"ENTRY", "entry"},
                                       {"ROOT", "Root"},
                                       {"f32", "F32"},
                                       {"compare", "COMPARE"},
                                       {"LT", "lt"},
                                       {"direction", "Direction"},
                                       {"sharding", "SHARDING"}}),
       }) {
    const Module module = Parse(variant);
    EXPECT_EQ(Print(module), Print(Parse(clean)));
    EXPECT_EQ(module.entry->root->origin->line, 5);
  }
}

TEST(Parser, ReadsALongChainOnOneLine) {
  constexpr int kLength = 100'000;
  std::string text = "main { v0 = f32[] parameter(0)";
  for (int i = 1; i < kLength; ++i)
    absl::StrAppend(&text, " v", i, " = f32[] negate(v", i - 1, ")");
  EXPECT_EQ(Parse(text + "}").entry->root->id, kLength - 1);
}

}  // namespace
}  // namespace systola::hlo
