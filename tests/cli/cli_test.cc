#include <cstdlib>
#include <filesystem>

#include "tensor/files/tensor_file.h"
#include "tensor/testing.h"
#include "tests/cli/command_line.h"

// Drives the binary as a user does.
namespace systola {
namespace {

using enum ElementType;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string SavedTensors(std::string_view name, const std::vector<NamedTensor>& tensors) {
  Must(WriteTensors(Scratch(name), tensors));
  return Scratch(name);
}

std::string AddProgram() {
  return Saved("add.hlo", R"(ENTRY main {
    x = f32[2] parameter(0)
    y = f32[2] parameter(1)
    ROOT sum = f32[2] add(x, y)
  })");
}

const Tensor kOneTwo = Tensor::Of(kF32, {2}, {1, 2});

TEST(Run, EveryExampleRunsAndItsEstimateAgrees) {
  for (const auto& example : std::filesystem::directory_iterator("examples")) {
    if (example.path().extension() != ".hlo") continue;
    const Json run = JsonOf("run ", example.path().string());
    const Json estimate = JsonOf("estimate ", example.path().string());
    EXPECT_GT(run["wall_seconds"].get<double>(), 0);
    EXPECT_GT(run["array_cycles"].get<int64_t>(), 0);
    for (const char* key : {"device_seconds", "peak_hbm_bytes", "array_cycles"}) {
      EXPECT_EQ(run.at(key), estimate.at(key)) << example << " " << key;
    }
  }
}

TEST(Run, TheInfeedExampleReportsOverlapOnBothClocks) {
  const Json queued = JsonOf("run examples/infeed_loop.hlo")["infeed"];
  const Json unqueued = JsonOf("run examples/infeed_loop.hlo --queue-depth 0")["infeed"];
  for (const char* clock : {"wall", "device"}) {
    EXPECT_GT(queued[clock]["overlap"].get<double>(), 0) << clock;
    EXPECT_LT(unqueued[clock]["overlap"].get<double>(), 0.01) << clock;
  }
}

TEST(Run, ReadsAndWritesTensorFiles) {
  const std::string both = SavedTensors("in.npz", {{"ARG1", kOneTwo}, {"arg0", kOneTwo}});
  const std::string one = SavedTensors("in.npy", {{"", kOneTwo}});
  for (const std::string& inputs : {both, absl::StrCat(one, " --inputs ", one)}) {
    const Answer answer = Systola("run - --inputs ", inputs, " --output ", Scratch("o.safetensors"),
                                  " <", AddProgram());
    EXPECT_THAT(answer.out, AllOf(HasSubstr("out0 = f32[2] {2, 4}"), Not(HasSubstr("random"))));
    EXPECT_THAT(Doubles(Must(ReadTensors(Scratch("o.safetensors")))[0].tensor), ElementsAre(2, 4));
  }
  EXPECT_THAT(Systola("run ", AddProgram()).out, HasSubstr("inputs, from seed 0"));
}

TEST(Run, FeedsFromAFileAndToOne) {
  const std::string program = Saved("echo.hlo", R"(ENTRY main {
    start = token[] after-all()
    first = (f32[2], token[]) infeed(start)
    x = f32[2] get-tuple-element(first), index=0
    between = token[] get-tuple-element(first), index=1
    second = (f32[2], token[]) infeed(between)
    y = f32[2] get-tuple-element(second), index=0
    difference = f32[2] subtract(y, x)
    ROOT done = token[] outfeed(difference, between)
  })");
  const std::string two =
      SavedTensors("two.npz", {{"in0", Tensor::Of(kF32, {2, 2}, {1, 2, 5, 9})}});
  EXPECT_EQ(Systola("run ", program, " --infeed ", two, " --outfeed ", Scratch("o.npy")).status, 0);
  EXPECT_TRUE(SameBits({{Must(ReadTensors(Scratch("o.npy")))[0].tensor}},
                       {{Tensor::Of(kF32, {1, 2}, {4, 7})}}));
  const std::string one = SavedTensors("one.npz", {{"in0", kOneTwo.Reshaped({1, 2})}});
  ExpectFailure(Systola("run ", program, " --infeed ", one, " --outfeed ", Scratch("never.npy")), 1,
                "second asks for batch 2");
  EXPECT_FALSE(std::filesystem::exists(Scratch("never.npy")));
}

TEST(Run, RefusesInputsThatDoNotFit) {
  const auto run = [](const std::vector<NamedTensor>& tensors) {
    return Systola("run ", AddProgram(), " --inputs ", SavedTensors("bad.safetensors", tensors));
  };
  ExpectFailure(run({{"arg0", kOneTwo}}), 1,
                "bad.safetensors: error: there is no array named arg1");
  ExpectFailure(run({{"weights", kOneTwo}}), 1, "no place for the array 'weights'");
  ExpectFailure(run({{"x", kOneTwo}, {"y", kOneTwo}}), 1, "save the arrays under those names");
  ExpectFailure(run({{"arg0", kOneTwo}, {"arg1", kOneTwo}, {"arg2", kOneTwo}}), 1, "keep_unused");
  ExpectFailure(run({{"arg0", kOneTwo}, {"arg1", Tensor(kF32, {3})}}), 1, "arg1 is f32[3]");
  ExpectFailure(run({{"arg0", Tensor(kF64, {2})}, {"arg1", kOneTwo}}), 1, "arg0 is f64[2]");
  ExpectFailure(Systola("run ", AddProgram(), " --output ", Scratch("o.txt")), 1, "o.txt");
}

TEST(Run, NeedsToBeToldToMakeUpElidedConstants) {
  const std::string program = Saved("elided.hlo", R"(ENTRY main {
    c = f32[100] constant({...})
    ROOT n = f32[100] negate(c)
  })");
  ExpectFailure(Systola("run ", program), 1, "--random-constants");
  EXPECT_EQ(JsonOf("run --random-constants ", program)["results"],
            JsonOf("run --random-constants --engine reference ", program)["results"]);
  EXPECT_GT(JsonOf("estimate ", program)["device_seconds"].get<double>(), 0);
}

TEST(Estimate, ListsWhatItCouldNotCount) {
  const std::string program = Saved("pallas.hlo", R"(ENTRY main {
    x = f64[8] parameter(0)
    e = f64[8] exponential(x)
    ROOT y = f64[8] custom-call(e), custom_call_target="tpu_custom_call"
  })");
  EXPECT_THAT(Systola("estimate ", program).out,
              AllOf(HasSubstr("not fully counted"), HasSubstr("y at line 4"), HasSubstr("64-bit")));
  ExpectFailure(Systola("run ", program), 1, "pallas.hlo:4:");
}

TEST(Estimate, GoesOnPastACombinerThatOnlyTheEvaluatorCanRun) {
  const std::string program = Saved("combiner.hlo", R"(odd {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    many = f32[300] broadcast(a), dimensions={}
    squares = f32[] dot(many, many), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    ROOT c = f32[] add(squares, b)
  }
  ENTRY main {
    x = f32[4] parameter(0)
    zero = f32[] constant(0)
    ROOT y = f32[] reduce(x, zero), dimensions={0}, to_apply=odd
  })");
  EXPECT_EQ(JsonOf("estimate ", program)["not_fully_counted"].size(), 1);
  ExpectFailure(Systola("run ", program), 1, "--engine reference");
  EXPECT_EQ(Systola("run --engine reference ", program).status, 0);
}

TEST(Compile, AnExecutableRunsLikeItsTextAndTakesAnotherPrecision) {
  const std::string executable = Scratch("attention.systola");
  JsonOf("compile examples/attention.hlo --output ", executable, " --dump ", Scratch("dump"));
  for (const char* flags : {"", " --precision highest"}) {
    const Json stored = JsonOf("run ", executable, flags);
    const Json fresh = JsonOf("run examples/attention.hlo", flags);
    EXPECT_EQ(stored["results"], fresh["results"]);
    EXPECT_EQ(stored["device_seconds"], fresh["device_seconds"]);
  }
  EXPECT_EQ(Systola("check ", Scratch("dump/00-input.hlo")).status, 0);

  std::string bytes = Contents(executable);
  ExpectFailure(Systola("run ", Saved("short", bytes.substr(0, 500))), 1, "damaged");
  bytes[bytes.size() / 2] ^= 1;
  ExpectFailure(Systola("run ", Saved("flipped", bytes)), 1, "damaged");
}

TEST(Compile, TheStoredSampleOfFormatOneStillRuns) {
  const std::string inputs = SavedTensors("x.npy", {{"", Tensor::Of(kF32, {2, 2}, {1, 2, 3, 4})}});
  EXPECT_THAT(Systola("run tests/data/format-1.systola --inputs ", inputs).out,
              HasSubstr("out0 = f32[2] {17, 37}"));
}

TEST(Check, PointsAtTheFaultAndTakesFilesAsWindowsSavesThem) {
  ExpectFailure(Systola("check ", Saved("typo.hlo", "ENTRY main {\n  x = f32[2] paramter(0)\n}")),
                1, "typo.hlo:2:14: error: ");
  const std::string windows = Saved(
      "windows.hlo", "\xEF\xBB\xBF\r\nENTRY main {\r\n  ROOT x = F32[2] parameter(0)\r\n}\r\n");
  EXPECT_THAT(Systola("check --print ", windows).out, HasSubstr("f32[2] parameter(0)"));
}

TEST(Usage, MistakesExitWithTwoAndHelpHasAnExample) {
  ExpectFailure(Systola("runn x"), 2, "'runn' is not a command");
  ExpectFailure(Systola("zoo run gpt2 --help"), 2, "a command of the Python package");
  EXPECT_THAT(Systola("--help").out, HasSubstr("zoo"));
  ExpectFailure(Systola("run"), 2, "PROGRAM");
  ExpectFailure(Systola("run x --threads 0"), 2, "--threads");
  ExpectFailure(Systola("run x --chip gpu"), 2, "tpu-v4");
  ExpectFailure(Systola("run x --simd MMX"), 2, "MMX");
  ExpectFailure(Systola("generate --model m --prompt p --temperature nan"), 2, "--temperature");
  for (const char* command :
       {"run", "estimate", "compile", "check", "generate", "bench", "chips"}) {
    EXPECT_THAT(Systola(command, " --help").out,
                HasSubstr(absl::StrCat("Example: systola ", command)));
  }
}

TEST(Usage, AnOutputNeverReplacesAnInput) {
  ExpectFailure(Systola("compile ", AddProgram(), " --output ", AddProgram()), 2,
                "destroy an input");
}

TEST(Usage, AnEmptyValueDoesNotSwallowTheNextFlag) {
  EXPECT_EQ(JsonOf("run ", AddProgram(), " --simd=")["results"].size(), 1);
}

TEST(Usage, RelativePathsAreTheUsersUnderBazelRun) {
  AddProgram();
  setenv("BUILD_WORKING_DIRECTORY", testing::TempDir().c_str(), 1);
  const Answer answer = Systola("check add.hlo");
  unsetenv("BUILD_WORKING_DIRECTORY");
  EXPECT_EQ(answer.status, 0) << answer.err;
}

}  // namespace
}  // namespace systola
