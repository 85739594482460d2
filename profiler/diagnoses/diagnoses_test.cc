// Each remedy is followed as a user would, in the program's text or in the settings, and the result
// is priced from scratch.

#include <regex>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/format.h"
#include "base/testing.h"
#include "driver/overlap.h"
#include "profiler/profile.h"
#include "profiler/step_order.h"

namespace systola::profiler {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kSum = R"(
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
)";

Subject Estimated(const std::string& text, const CompileOptions& options = {}) {
  const Program program = Must(Program::Compile(Must(ReadModuleText(text, "test.hlo")), options));
  return {"test", program, program.Estimate()};
}

// The first of its kind, or null.
Json Found(const Subject& subject, std::string_view kind) {
  const Json profile = MakeProfile(subject);
  for (const Json& found : profile["diagnoses"]) {
    if (found["kind"] == kind) return found;
  }
  return {};
}

std::string TextOf(const Subject& subject, std::string_view kind, const char* key) {
  return Found(subject, kind).at(key);
}

void ExpectSaves(std::string_view kind, const std::string& remedy, const Subject& before,
                 const Subject& after) {
  const Json found = Found(before, kind);
  ASSERT_FALSE(found.is_null()) << kind << " is not raised";
  EXPECT_THAT(found["remedy"].get<std::string>(), HasSubstr(remedy));
  const double saved = before.step_seconds() - after.step_seconds();
  EXPECT_GT(saved, 0);
  EXPECT_NEAR(found["saving_seconds"].get<double>(), saved, 0.1 * saved);
}

void ExpectQuiet(std::string_view kind, const Subject& subject) {
  EXPECT_EQ(Found(subject, kind), Json());
}

void ExpectCures(std::string_view kind, const std::string& remedy, const Subject& before,
                 const Subject& after) {
  ExpectSaves(kind, remedy, before, after);
  ExpectQuiet(kind, after);
}

std::string Matmul(std::string_view type, int m, int k, int n, std::string_view more = "") {
  return absl::Substitute(R"(ENTRY main {
    x = $0[$1,$2] parameter(0)
    w = $0[$2,$3] parameter(1)
    ROOT y = $0[$1,$3] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}$4
  })",
                          type, m, k, n, more);
}

TEST(Diagnoses, AreQuietForALargeAlignedMatmul) {
  EXPECT_EQ(MakeProfile(Estimated(Matmul("bf16", 4096, 4096, 4096)))["diagnoses"], Json::array());
}

TEST(Diagnoses, AreRankedByTheirSaving) {
  Subject subject = Estimated(Matmul("f32", 256, 1025, 4096, ", operand_precision={high,high}"));
  subject.host_arrays = HostArrays::NotDonated(subject.executable());
  const Json profile = MakeProfile(subject);
  std::vector<double> savings;
  for (const Json& found : profile["diagnoses"]) savings.push_back(found["saving_seconds"]);
  EXPECT_GE(savings.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(savings, std::greater()));
}

TEST(Precision, InTheProgramOrInTheOptions) {
  const std::string plain = Matmul("f32", 2048, 2048, 2048);
  ExpectCures("precision", "Use the default precision",
              Estimated(Matmul("f32", 2048, 2048, 2048, ", operand_precision={highest,highest}")),
              Estimated(plain));
  ExpectCures("precision", "--precision", Estimated(plain, {.precision = hlo::Precision::kHigh}),
              Estimated(plain));
}

TEST(WideTypes, InAMatmulAndInALoopOfVectorWork) {
  ExpectCures("64-bit", "f32", Estimated(Matmul("f64", 1024, 1024, 1024)),
              Estimated(Matmul("f32", 1024, 1024, 1024)));
  const std::string loop = R"(
    more {
      state = (s64[], s64[1024,4096]) parameter(0)
      i = s64[] get-tuple-element(state), index=0
      ten = s64[] constant(10)
      ROOT more = pred[] compare(i, ten), direction=LT
    }
    step {
      state = (s64[], s64[1024,4096]) parameter(0)
      i = s64[] get-tuple-element(state), index=0
      x = s64[1024,4096] get-tuple-element(state), index=1
      one = s64[] constant(1)
      next = s64[] add(i, one)
      square = s64[1024,4096] multiply(x, x)
      y = s64[1024,4096] xor(square, x)
      ROOT out = (s64[], s64[1024,4096]) tuple(next, y)
    }
    ENTRY main {
      x = s64[1024,4096] parameter(0)
      zero = s64[] constant(0)
      first = (s64[], s64[1024,4096]) tuple(zero, x)
      ROOT last = (s64[], s64[1024,4096]) while(first), condition=more, body=step
    })";
  ExpectCures("64-bit", "s32", Estimated(loop),
              Estimated(absl::StrReplaceAll(loop, {{"s64", "s32"}})));
}

TEST(LowIntensity, F32BecomesBf16) {
  const std::string sum = R"(ENTRY main {
    x = f32[4096,4096] parameter(0)
    y = f32[4096,4096] parameter(1)
    ROOT z = f32[4096,4096] add(x, y)
  })";
  ExpectCures("intensity", "as bf16", Estimated(sum),
              Estimated(absl::StrReplaceAll(sum, {{"f32", "bf16"}})));
  ExpectSaves("intensity", "as bf16", Estimated(Matmul("f32", 8, 4096, 4096)),
              Estimated(Matmul("bf16", 8, 4096, 4096)));
}

// As frameworks write a batch norm: its statistics are taken in f32, whatever is stored.
TEST(LowIntensity, F32BecomesBf16BesideSumsThatStayWide) {
  const std::string norm = absl::StrCat(kSum, R"(ENTRY main {
    x = $0[64,4096,256] parameter(0)
    wide = f32[64,4096,256] convert(x)
    zero = f32[] constant(0)
    means = f32[256] reduce(wide, zero), dimensions={0,1}, to_apply=sum
    squares = f32[64,4096,256] multiply(wide, wide)
    norms = f32[64,4096] reduce(squares, zero), dimensions={2}, to_apply=sum
    y = $0[64,4096,256] negate(x)
    ROOT all = (f32[256], f32[64,4096], $0[64,4096,256]) tuple(means, norms, y)
  })");
  ExpectSaves("intensity", "as bf16", Estimated(absl::StrReplaceAll(norm, {{"$0", "f32"}})),
              Estimated(absl::StrReplaceAll(norm, {{"$0", "bf16"}})));
}

TEST(LowIntensity, PromisesNothingForWhatABatchNormKeepsWide) {
  const std::string norm = R"(ENTRY main {
    x = f32[64,8192,256] parameter(0)
    scale = f32[256] parameter(1)
    y = (f32[64,8192,256], f32[256], f32[256]) batch-norm-training(x, scale, scale),
        epsilon=0.001, feature_index=2
    normal = f32[64,8192,256] get-tuple-element(y), index=0
    half = f32[] constant(0.5)
    halves = f32[64,8192,256] broadcast(half), dimensions={}
    ROOT z = f32[64,8192,256] multiply(normal, halves)
  })";
  ExpectSaves("intensity", "as bf16", Estimated(norm),
              Estimated(absl::StrReplaceAll(norm, {{"f32", "bf16"}})));
}

TEST(LowIntensity, Bf16WeightsBecomeInt8) {
  ExpectCures("intensity", "int8", Estimated(Matmul("bf16", 8, 4096, 4096)),
              Estimated(R"(ENTRY main {
    x = bf16[8,4096] parameter(0)
    stored = s8[4096,4096] parameter(1)
    w = bf16[4096,4096] convert(stored)
    ROOT y = bf16[8,4096] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  })"));
}

TEST(LowIntensity, NamesTheArraysThatItMeans) {
  Subject tall = Estimated(Matmul("bf16", 65536, 128, 128));
  EXPECT_THAT(TextOf(tall, "intensity", "remedy"),
              testing::AllOf(HasSubstr(": `x bf16[65536,128]`."), Not(HasSubstr("--quantize"))));
  tall.reader.flags = {"--quantize"};
  EXPECT_THAT(TextOf(tall, "intensity", "remedy"), HasSubstr("--quantize int8"));
  EXPECT_THAT(TextOf(Estimated(R"(HloModule m, input_output_alias={ {}: (0, {}) }
    ENTRY main {
      cache = f32[4096,4096] parameter(0)
      x = f32[4096,4096] parameter(1)
      ROOT next = f32[4096,4096] add(cache, x)
    })"),
                     "intensity", "remedy"),
              HasSubstr("in place: `cache f32[4096,4096]`."));
}

TEST(LowIntensity, ListsTheKernelsThatItCounts) {
  const Json found = Found(Estimated(R"(ENTRY main {
    x = f32[4096,4096] parameter(0)
    small = f32[128,128] parameter(1)
    y = f32[4096,4096] negate(x)
    z = f32[128,128] negate(small)
    ROOT both = (f32[4096,4096], f32[128,128]) tuple(y, z)
  })"),
                           "intensity");
  EXPECT_THAT(found["evidence"].get<std::string>(),
              testing::AllOf(HasSubstr("in 1 kernel,"), HasSubstr("1 other kernel.")));
  EXPECT_EQ(found["kernels"].size(), 1);
}

// An embedding, the logits from the same table, and their sums.
std::string Vocabulary(int size) {
  return absl::StrCat(kSum, absl::Substitute(R"(ENTRY main {
    ids = s32[4,512] parameter(0)
    table = bf16[$0,768] parameter(1)
    x = bf16[4,512,768] gather(table, ids), offset_dims={2}, collapsed_slice_dims={0},
        start_index_map={0}, index_vector_dim=2, slice_sizes={1,768}
    logits = f32[4,512,$0] dot(x, table), lhs_contracting_dims={2}, rhs_contracting_dims={1}
    rows = f32[2048,$0] reshape(logits)
    zero = f32[] constant(0)
    ROOT sums = f32[2048] reduce(rows, zero), dimensions={1}, to_apply=sum
  })",
                                             size));
}

TEST(Shapes, ASizeThatSpillsIntoAnotherTile) {
  ExpectCures("shapes", "50,176", Estimated(Vocabulary(50257)), Estimated(Vocabulary(50176)));
  ExpectCures("shapes", "Cut it to 256", Estimated(Matmul("bf16", 8192, 257, 8192)),
              Estimated(Matmul("bf16", 8192, 256, 8192)));
}

TEST(Shapes, QuoteWhatGrowingWouldCost) {
  const Subject ragged = Estimated(Matmul("bf16", 65536, 128, 129));
  const Subject grown = Estimated(Matmul("bf16", 65536, 128, 256));
  const std::string remedy = TextOf(ragged, "shapes", "remedy");
  const double more = grown.step_seconds() - ragged.step_seconds();
  EXPECT_THAT(remedy, HasSubstr("would add " + FormatSeconds(more)));
}

std::string Attention(int batch, int positions, int heads, int width) {
  return absl::Substitute(R"(ENTRY main {
    x = bf16[$0,$1,$4] parameter(0)
    w = bf16[$4,$4] parameter(1)
    values = bf16[$0,$1,$4] parameter(2)
    projected = bf16[$0,$1,$4] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
    q = bf16[$0,$1,$2,$3] reshape(projected)
    k = bf16[$0,$1,$2,$3] reshape(x)
    v = bf16[$0,$1,$2,$3] reshape(values)
    scores = bf16[$0,$2,$1,$1] dot(q, k), lhs_batch_dims={0,2}, rhs_batch_dims={0,2},
        lhs_contracting_dims={3}, rhs_contracting_dims={3}
    shares = bf16[$0,$2,$1,$1] exponential(scores)
    mixed = bf16[$0,$2,$1,$3] dot(shares, v), lhs_batch_dims={0,1}, rhs_batch_dims={0,2},
        lhs_contracting_dims={3}, rhs_contracting_dims={1}
    turned = bf16[$0,$1,$2,$3] transpose(mixed), dimensions={0,2,1,3}
    ROOT out = bf16[$0,$1,$4] reshape(turned)
  })",
                          batch, positions, heads, width, heads * width);
}

TEST(Shapes, NarrowHeads) {
  ExpectCures("shapes", "heads of 128", Estimated(Attention(4, 1024, 12, 64)),
              Estimated(Attention(4, 1024, 6, 128)));
}

TEST(Shapes, NarrowHeadsAmongOtherDimensionsOfTheirSizes) {
  ExpectCures("shapes", "heads of 128", Estimated(Attention(16, 64, 16, 64)),
              Estimated(Attention(16, 64, 8, 128)));
}

// Each head of the keys serves four of the queries.
std::string SharedKeys(int heads, int width) {
  return absl::Substitute(R"(ENTRY main {
    x = bf16[4,512,1024] parameter(0)
    w = bf16[1024,256] parameter(1)
    q = bf16[4,512,$0,$1] reshape(x)
    projected = bf16[4,512,256] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
    few = bf16[4,512,$2,$1] reshape(projected)
    repeated = bf16[4,512,$2,4,$1] broadcast(few), dimensions={0,1,2,4}
    k = bf16[4,512,$0,$1] reshape(repeated)
    ROOT scores = bf16[4,$0,512,512] dot(q, k), lhs_batch_dims={0,2}, rhs_batch_dims={0,2},
        lhs_contracting_dims={3}, rhs_contracting_dims={3}
  })",
                          heads, width, heads / 4);
}

TEST(Shapes, NarrowHeadsThatShareTheirKeys) {
  ExpectCures("shapes", "heads of 128", Estimated(SharedKeys(16, 64)),
              Estimated(SharedKeys(8, 128)));
}

constexpr std::string_view kGradient = R"(ENTRY main {
  x = bf16[256,2048] parameter(0)
  gradient = f32[2048,2048] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
  total = f32[2048,2048] all-reduce(gradient), replica_groups={}, to_apply=sum
  ROOT step = f32[2048,2048] negate(total)
})";

TEST(Collectives, F32BecomesBf16) {
  const CompileOptions pod = {.pod = PodOptions{.devices = 64}};
  ExpectCures("collectives", "bf16", Estimated(absl::StrCat(kSum, kGradient), pod),
              Estimated(absl::StrReplaceAll(kSum, {{"f32", "bf16"}}) + R"(ENTRY main {
    x = bf16[256,2048] parameter(0)
    gradient = f32[2048,2048] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    narrow = bf16[2048,2048] convert(gradient)
    total = bf16[2048,2048] all-reduce(narrow), replica_groups={}, to_apply=sum
    wide = f32[2048,2048] convert(total)
    ROOT step = f32[2048,2048] negate(wide)
  })",
                        pod));
}

TEST(Collectives, AGatherBecomesF8) {
  const CompileOptions pod = {.pod = PodOptions{.devices = 8}};
  const std::string gather = R"(ENTRY main {
    part = bf16[512,4096] parameter(0)
    ROOT whole = bf16[4096,4096] all-gather(part), dimensions={0}, replica_groups={}
  })";
  ExpectCures("collectives", "f8", Estimated(gather, pod),
              Estimated(absl::StrReplaceAll(gather, {{"bf16", "f8e4m3fn"}}), pod));
}

TEST(Collectives, ALongSliceBecomesCompact) {
  const std::string text = absl::StrCat(kSum, kGradient);
  ExpectSaves("collectives", "--topology 4x4x4",
              Estimated(text, {.pod = PodOptions{.topology = {1, 1, 64}}}),
              Estimated(text, {.pod = PodOptions{.topology = {4, 4, 4}}}));
}

TEST(Collectives, AreQuietIfHidden) {
  const Subject subject = Estimated(absl::StrCat(kSum, R"(ENTRY main {
    g = f32[1024,1024] parameter(0)
    x = bf16[4096,4096] parameter(1)
    total = f32[1024,1024] all-reduce(g), replica_groups={}, to_apply=sum
    y = bf16[4096,4096] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT both = (f32[1024,1024], bf16[4096,4096]) tuple(total, y)
  })"),
                                    {.pod = PodOptions{.devices = 8}});
  EXPECT_GT(subject.timeline.device.link_seconds, 0.05 * subject.timeline.device.seconds);
  ExpectQuiet("collectives", subject);
}

TEST(Copies, AnUpdatedArgumentIsDonated) {
  const std::string update = R"(ENTRY main {
    cache = bf16[8192,4096] parameter(0)
    rows = bf16[64,4096] parameter(1)
    at = s32[] parameter(2)
    zero = s32[] constant(0)
    ROOT updated = bf16[8192,4096] dynamic-update-slice(cache, rows, at, zero)
  })";
  ExpectCures("copies", "Donate", Estimated(update),
              Estimated("HloModule m, input_output_alias={ {}: (0, {}) }\n" + update));
}

TEST(Copies, AnArgumentIsTakenTransposed) {
  const std::string_view sort = R"(
    less {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT less = pred[] compare(a, b), direction=LT
    }
    ENTRY main {
      $0
      ROOT sorted = f32[1048576,16] sort(turned), dimensions={1}, to_apply=less
    })";
  ExpectCures("copies", "take the argument transposed",
              Estimated(absl::Substitute(sort, R"(x = f32[16,1048576] parameter(0)
                  turned = f32[1048576,16] transpose(x), dimensions={1,0})")),
              Estimated(absl::Substitute(sort, "turned = f32[1048576,16] parameter(0)")));
}

TEST(Copies, AreQuietIfTheyAreTiny) {
  const auto returned = [](int size) {
    return Estimated(absl::Substitute("ENTRY main { ROOT key = u32[$0] parameter(0) }", size));
  };
  EXPECT_FALSE(Found(returned(1 << 20), "copies").is_null());
  ExpectQuiet("copies", returned(4));
}

TEST(Copies, AreQuietIfTheyFuse) {
  ExpectQuiet("copies", Estimated(R"(ENTRY main {
    x = f32[2048,4096] parameter(0)
    turned = f32[4096,2048] transpose(x), dimensions={1,0}
    ROOT y = f32[4096,2048] tanh(turned)
  })"));
}

// A loop of 2,000 steps of one program, with a batch of that size from a host of that speed.
Subject Fed(const Feeds& feeds, double host_seconds, int64_t bytes, int64_t steps_per_loop = 2000,
            const std::string& text = Matmul("bf16", 2048, 2048, 2048)) {
  Subject subject = Estimated(text);
  const InfeedReport feed = Must(PredictOverlap(subject.program, feeds,
                                                {.batches = 2000,
                                                 .wall_seconds = 1e9,
                                                 .host_seconds = host_seconds,
                                                 .steps_per_loop = steps_per_loop,
                                                 .batch_bytes = bytes}));
  subject.timeline = TimelineBehind(feed, subject.executable());
  return subject;
}

std::string VerdictOf(const Subject& subject) { return MakeProfile(subject)["summary"]["verdict"]; }

TEST(Infeed, GetsTheWorkersThatItAsksFor) {
  const Subject starved = Fed({}, 1e-3, 1024);
  EXPECT_EQ(VerdictOf(starved), "host");
  const std::string remedy = Found(starved, "infeed")["remedy"];
  std::smatch workers;
  ASSERT_TRUE(std::regex_search(remedy, workers, std::regex("--host-workers (\\d+)`")));
  const Subject cured = Fed({.host_workers = std::stoi(workers[1])}, 1e-3, 1024);
  ExpectCures("infeed", "--host-workers", starved, cured);
  EXPECT_EQ(VerdictOf(cured), "compute");
}

TEST(Infeed, GetsAQueue) {
  ExpectCures("infeed", "--queue-depth 1", Fed({.queue_depth = 0}, 4e-5, 1024),
              Fed({.queue_depth = 1}, 4e-5, 1024));
}

TEST(Infeed, SendsFewerBytes) {
  EXPECT_EQ(VerdictOf(Fed({}, 1e-6, 8 << 20)), "transfer");
  ExpectSaves("infeed", "half the bytes", Fed({}, 1e-6, 8 << 20), Fed({}, 1e-6, 4 << 20));
}

TEST(Infeed, MakesFewerCalls) {
  Subject called = Fed({}, 1e-6, 1024, 2);
  ExpectSaves("infeed", "a longer loop", called, Fed({}, 1e-6, 1024, 20));
  called.reader.flags = {"--steps-per-loop"};
  EXPECT_THAT(TextOf(called, "infeed", "remedy"), HasSubstr("`--steps-per-loop`"));
}

TEST(Remedies, AreInPythonForAReaderOfPython) {
  const auto remedy = [](Subject subject, std::string_view kind) {
    subject.reader.uses_python = true;
    return TextOf(subject, kind, "remedy");
  };
  EXPECT_THAT(remedy(Fed({}, 1e-3, 1024), "infeed"), HasSubstr("`host_workers="));
  EXPECT_THAT(
      remedy(Estimated(absl::StrCat(kSum, kGradient), {.pod = PodOptions{.topology = {1, 1, 64}}}),
             "collectives"),
      HasSubstr("`topology=\"4x4x4\"`"));
  EXPECT_THAT(
      remedy(Estimated(Matmul("f32", 2048, 2048, 2048), {.precision = hlo::Precision::kHigh}),
             "precision"),
      HasSubstr("`precision=`"));
}

void ExpectHeadline(const Subject& subject, const std::string& verdict, const std::string& reason) {
  const Json profile = MakeProfile(subject);
  EXPECT_EQ(profile["summary"]["verdict"], verdict);
  EXPECT_EQ(profile["totals"]["bound"], verdict);
  EXPECT_THAT(profile["summary"]["reason"].get<std::string>(), HasSubstr(reason));
}

TEST(Headline, NamesAScatterThatKeepsNoUnitBusy) {
  const Subject subject = Estimated(absl::StrCat(kSum, R"(ENTRY main {
    table = f32[100,8] parameter(0)
    ids = s32[6272,1] parameter(1)
    rows = f32[6272,8] parameter(2)
    ROOT added = f32[100,8] scatter(table, ids, rows), update_window_dims={1},
        inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
  })"));
  ExpectHeadline(subject, "compute", "goes to added (");
  EXPECT_EQ(MakeProfile(subject)["kernels"][0]["bound"], "vector");
}

TEST(Headline, CountsTheLaunchesOfALoop) {
  const Subject subject = Estimated(R"(
    more {
      state = (s32[], f32[8]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      trips = s32[] constant(5000)
      ROOT more = pred[] compare(i, trips), direction=LT
    }
    step {
      state = (s32[], f32[8]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = f32[8] get-tuple-element(state), index=1
      one = s32[] constant(1)
      next = s32[] add(i, one)
      y = f32[8] tanh(x)
      ROOT out = (s32[], f32[8]) tuple(next, y)
    }
    ENTRY main {
      x = f32[8] parameter(0)
      zero = s32[] constant(0)
      first = (s32[], f32[8]) tuple(zero, x)
      ROOT last = (s32[], f32[8]) while(first), condition=more, body=step
    })");
  // Three kernels in each trip, a last test, and a copy of each part of the state.
  ExpectHeadline(subject, "launch", "15,003 kernel launches");
  ExpectHeadline(subject, "launch", "Loops cause them");
  ExpectHeadline(Estimated(Matmul("f32", 8, 8, 8)), "launch", "1 kernel launch takes");
}

TEST(Headline, SaysWhyBusyArraysDoLittle) {
  ExpectHeadline(Estimated(R"(ENTRY main {
    x = bf16[1,768] parameter(0)
    stored = s8[768,3072] parameter(1)
    w = bf16[768,3072] convert(stored)
    ROOT y = bf16[1,3072] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  })"),
                 "compute", "streams only 1 row");
}

TEST(Headline, AndTheFeedsVerdictAgreeOnASlowHostBehindASlowLink) {
  const Json profile = MakeProfile(Fed({}, 1e-2, 8 << 20));
  EXPECT_EQ(profile["summary"]["verdict"], "host");
  EXPECT_THAT(
      profile["host"]["verdict"].get<std::string>(),
      testing::ContainsRegex("a faster host would save up to 9.% of each step, and then PCIe"));
}

TEST(Infeed, MasksWhatTheDeviceWouldSave) {
  const std::string text = Matmul("f32", 2048, 2048, 2048, ", operand_precision={high,high}");
  const Json masked = Found(Fed({}, 1e-2, 1024, 2000, text), "precision");
  EXPECT_EQ(masked["saving_seconds"], 0);
  EXPECT_GT(masked["device_saving_seconds"], 1e-5);
  ExpectCures("precision", "default", Fed({}, 1e-6, 1024, 2000, text),
              Fed({}, 1e-6, 1024, 2000, Matmul("f32", 2048, 2048, 2048)));
}

TEST(HostArrays, CrossPcieUntilTheyAreDonated) {
  const std::string step = R"(ENTRY main {
    state = f32[2048,2048] parameter(0)
    ROOT next = f32[2048,2048] tanh(state)
  })";
  const auto called = [](const std::string& text) {
    Subject subject = Estimated(text);
    subject.host_arrays = HostArrays::NotDonated(subject.executable());
    return subject;
  };
  // A feed with no prefetching moves its bytes as a call does: in, and then as many out.
  const Subject moving = Fed({.queue_depth = 0}, 0, 2 * 2048 * 2048 * 4, 2000, step);
  const Subject donated = called("HloModule m, input_output_alias={ {}: (0, {}) }\n" + step);
  const double saved = moving.step_seconds() - donated.step_seconds();
  EXPECT_NEAR(Found(called(step), "pcie")["saving_seconds"].get<double>(), saved, 0.1 * saved);
  ExpectQuiet("pcie", donated);
}

}  // namespace
}  // namespace systola::profiler
