#include <filesystem>
#include <map>

#include "absl/strings/str_replace.h"
#include "tests/cli/command_line.h"

namespace systola {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

constexpr std::string_view kTiny = " --model examples/tiny-gpt2.json --batch 2 --sequence 16 ";

struct Profiled {
  Json report;
  Json profile;
  Json trace;
};

template <typename... Parts>
Profiled Profile(const Parts&... command) {
  const Json report = JsonOf(command..., " --profile ", Scratch("p.json"), " --profile ",
                             Scratch("p.html"), " --trace ", Scratch("t.json"));
  return {report, Json::parse(Contents(Scratch("p.json"))),
          Json::parse(Contents(Scratch("t.json")))};
}

double SumOf(const Json& rows, const char* key) {
  double sum = 0;
  for (const Json& row : rows) sum += row[key].get<double>();
  return sum;
}

// Holds it to the Trace Event format, and gives the time that is covered on each named track.
std::map<std::string, double> CheckTrace(const Json& trace) {
  using Track = std::pair<int, int>;
  std::map<int, std::string> processes;
  std::map<Track, std::string> names;
  std::map<Track, std::vector<std::pair<int64_t, int64_t>>> spans;
  for (const Json& event : trace.at("traceEvents")) {
    const Track track = {event.at("pid"), event.at("tid")};
    const std::string name = event.at("name");
    if (event.at("ph") == "M") {
      if (name == "process_name") processes[track.first] = event.at("args").at("name");
      if (name == "thread_name") names[track] = event.at("args").at("name");
    } else if (event.at("ph") == "C") {
      EXPECT_GE(event.at("ts").get<double>(), 0);
      EXPECT_TRUE(event.at("args").at("batches").is_number());
    } else {
      EXPECT_EQ(event.at("ph"), "X");
      const int64_t start = std::llround(1000 * event.at("ts").get<double>());
      spans[track].emplace_back(start, start + std::llround(1000 * event.at("dur").get<double>()));
    }
  }
  std::map<std::string, double> seconds;
  for (const auto& [track, all] : spans) {
    const std::string name = processes.at(track.first).substr(0, 4) + " " + names.at(track);
    int64_t free_at = 0;
    for (const auto& [start, end] : all) {
      // Spans that follow one another nest, trivially.
      EXPECT_TRUE(free_at <= start && start < end) << name << " at " << start;
      free_at = end;
      seconds[name] += 1e-9 * static_cast<double>(end - start);
    }
  }
  return seconds;
}

std::vector<std::string> TracksOf(const Json& trace) {
  std::vector<std::string> names;
  for (const auto& [name, seconds] : CheckTrace(trace)) names.push_back(name);
  return names;
}

void ExpectConsistent(const Json& profile) {
  const double seconds = profile["totals"]["device_seconds"];
  EXPECT_NEAR(SumOf(profile["kernels"], "device_seconds"), seconds, 1e-9 * seconds);
  EXPECT_NEAR(SumOf(profile["summary"]["split"], "share"), 1, 1e-3);
  EXPECT_EQ(SumOf(profile["memory"]["parts"], "bytes"), profile["totals"]["peak_hbm_bytes"]);
}

TEST(Profile, HasTheTotalsOfTheReport) {
  for (const char* command :
       {"estimate examples/attention.hlo", "run examples/attention.hlo --repeat 3",
        "run examples/mlp.hlo --engine reference", "run examples/infeed_loop.hlo",
        "run examples/data_parallel.hlo --devices 4", "estimate examples/loss.hlo --grad",
        "estimate examples/data_parallel.hlo --devices 64 --slices 2"}) {
    SCOPED_TRACE(command);
    const auto [report, profile, trace] = Profile(command);
    for (const char* key : {"device_seconds", "wall_seconds", "array_cycles", "flops", "hbm_bytes",
                            "peak_hbm_bytes", "mxu_utilisation", "bound"}) {
      EXPECT_EQ(profile["totals"].value(key, Json()), report.value(key, Json())) << key;
    }
    ExpectConsistent(profile);
    const double seconds = report["device_seconds"];
    EXPECT_NEAR(CheckTrace(trace)["Devi Device: Kernels"], seconds, 1e-3 * seconds);
    if (!report.contains("pod")) continue;
    EXPECT_EQ(profile["pod"]["exposed_seconds_per_step"],
              report["communication"]["exposed_seconds"]);
  }
}

TEST(Profile, HasEveryTrackOfAFedPodOnBothClocks) {
  const std::string data = Saved("data.txt", Contents("examples/attention.hlo"));
  const auto [report, profile, trace] =
      Profile("train", kTiny, "--data ", data, " --steps 5 --steps-per-loop 2 --devices 4");
  EXPECT_EQ(profile["totals"]["steps"], 5);
  EXPECT_EQ(profile["totals"]["device_seconds"], report["device_seconds"]);
  EXPECT_EQ(profile["totals"]["wall_seconds"], report["wall_seconds"]);
  ExpectConsistent(profile);
  const double fed = report["infeed"]["device"]["seconds"];
  EXPECT_DOUBLE_EQ(profile["summary"]["device_tokens_per_second"], 5 * 4 * 2 * 16 / fed);
  EXPECT_THAT(TracksOf(trace),
              IsSupersetOf({"Devi Host: Workers", "Devi Host: PCIe", "Devi Device: DMA",
                            "Devi Device: MXUs", "Devi Device: Vector unit", "Devi Pod: Links: x",
                            "Devi Device: Scopes", "Wall Host: Worker 0", "Wall Device: Kernels"}));
  // Kernels and waits take turns, and fill the run.
  std::map<std::string, double> seconds = CheckTrace(trace);
  EXPECT_NEAR(seconds["Devi Device: Kernels"] + seconds["Devi Device: Waits"], fed, 1e-3 * fed);
  // The built-in model is built and not parsed, but its kernels have their HLO all the same.
  for (const Json& kernel : profile["kernels"]) {
    if (kernel["name"] != "h.1/mlp/up") continue;
    EXPECT_THAT(profile["hlo"][kernel["hlo"][0].get<int>()]["text"].get<std::string>(),
                HasSubstr("h.1.mlp.up"));
    return;
  }
  ADD_FAILURE() << "no kernel of h.1/mlp/up";
}

TEST(Profile, ComesFromEachWorkloadAndFromAPrediction) {
  for (const std::string& command :
       {absl::StrCat("bench", kTiny), absl::StrCat("bench --workload decode", kTiny),
        absl::StrCat("bench --workload prefill", kTiny),
        absl::StrCat("bench --workload train", kTiny),
        absl::StrCat("bench --workload train --estimate-only --devices 8", kTiny),
        absl::StrCat("overlap --host-seconds 0.001", kTiny)}) {
    SCOPED_TRACE(command);
    const auto [report, profile, trace] = Profile(command);
    ExpectConsistent(profile);
    EXPECT_THAT(TracksOf(trace), testing::Contains("Devi Device: MXUs"));
    const double rate = profile["summary"]["device_tokens_per_second"];
    if (!report.contains("results")) continue;
    EXPECT_NEAR(rate, report["results"].back()["device_value"], 0.1 * rate);
  }
  const auto [report, profile, trace] = Profile("bench --workload matmul --size 64,128,256");
  EXPECT_EQ(profile["totals"]["device_seconds"], report["results"][0]["device_seconds"]);
  EXPECT_GT(profile["kernels"][0]["wall_seconds_per_step"], 0);
}

TEST(Profile, PricesWiderHeadsAsTheModelWithThem) {
  const auto with_heads = [](int heads) {
    const std::string config = Saved(
        "heads.json", absl::StrCat(R"({"n_layer": 2, "vocab_size": 1024, "n_head": )", heads, "}"));
    return Profile("overlap --host-seconds 0 --batch 8 --sequence 512 --model ", config).profile;
  };
  const Json before = with_heads(12);
  const double saved = before["summary"]["device_seconds_per_step"].get<double>() -
                       with_heads(6)["summary"]["device_seconds_per_step"].get<double>();
  const auto found = std::ranges::find(before["diagnoses"], "shapes",
                                       [](const Json& each) { return each["kind"]; });
  ASSERT_NE(found, before["diagnoses"].end());
  EXPECT_NEAR((*found)["saving_seconds"], saved, 0.1 * saved);
}

TEST(Profile, StaysSmallHoweverLongTheRunOrTheProgram) {
  const std::string endless =
      Saved("endless.hlo", absl::StrReplaceAll(Contents("examples/infeed_loop.hlo"),
                                               {{"constant(64)", "constant(2000000000)"}}));
  EXPECT_FALSE(Profile("estimate ", endless).profile["timelines"]["device"]["is_whole"]);
  EXPECT_LT(Contents(Scratch("p.html")).size(), 5'000'000);

  std::string text = "ENTRY main {\n x0 = f32[8,8] parameter(0)\n";
  for (int i = 1; i <= 4100; ++i) {
    absl::StrAppend(&text, " x", i, " = f32[8,8] dot(x", i - 1,
                    ", x0), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n");
  }
  const Json profile = Profile("estimate ", Saved("long.hlo", text + "}")).profile;
  EXPECT_EQ(profile["kernels"].back()["kernel"], "100 smaller kernels");
  ExpectConsistent(profile);
  EXPECT_LT(Contents(Scratch("p.html")).size(), 10'000'000);
}

TEST(Profile, LeavesNoTableOfAnEarlierRun) {
  const std::string links = Scratch("tables/links.csv");
  JsonOf("estimate examples/data_parallel.hlo --devices 4 --tables ", Scratch("tables"));
  EXPECT_THAT(Contents(links), HasSubstr("along x"));
  JsonOf("estimate examples/mlp.hlo --tables ", Scratch("tables"));
  EXPECT_EQ(Contents(links), "link,shape,bytes_per_step,share,bytes_per_device_second\n");
}

TEST(Profile, OfAProgramWithNoKernels) {
  const auto [report, profile, trace] =
      Profile("run ", Saved("none.hlo", "ENTRY e { ROOT t = () tuple() }"));
  EXPECT_EQ(profile["kernels"], Json::array());
  EXPECT_EQ(Systola("diff ", Scratch("p.html"), " ", Scratch("p.json")).status, 0);
}

TEST(Profile, KeepsNamesAsText) {
  const std::string name = R"(=1+1</script><b a="x">'&)";
  const std::string program = Saved("=<i>'.hlo", R"(ENTRY e {
    x = f32[64,64] parameter(0)
    ROOT y = f32[64,64] tanh(x), metadata={op_name="=1+1</script><b a=\"x\">'&"
        source_file="@<!--\377.py" source_line=3}
  })");
  const auto [report, profile, trace] =
      Profile("run \"", program, "\" --tables ", Scratch("tables"));
  EXPECT_EQ(profile["kernels"][0]["name"], name);
  EXPECT_EQ(profile["title"], "run =<i>'.hlo");
  const std::string page = Contents(Scratch("p.html"));
  for (const char* markup : {"</script><b", "<i>", "<!--"})
    EXPECT_THAT(page, Not(HasSubstr(markup)));
  EXPECT_EQ(trace["traceEvents"].back()["name"], name);
  const std::string table = Contents(Scratch("tables/kernels.csv"));
  EXPECT_THAT(table, HasSubstr(R"(,"'=1+1</script><b a=""x"">'&",)"));
  EXPECT_THAT(table, HasSubstr(",\"'@<!--\uFFFD.py:3\","));
  EXPECT_THAT(Systola("diff --csv ", Scratch("p.html"), " ", Scratch("p.json")).out,
              HasSubstr("\n\"'=1+1"));
}

TEST(Profile, QuotesPythonSourcesAndNoOtherFile) {
  for (const auto& [file, quoted] : {std::pair("model.py", "y = tanh(x)"), std::pair("key", "")}) {
    const std::string program =
        Saved("cites.hlo",
              absl::StrCat("ENTRY e { x = f32[64] parameter(0)\n"
                           "ROOT y = f32[64] tanh(x), metadata={source_file=\"",
                           Saved(file, "def f(x):\r\n    y = tanh(x)\r\n"), "\" source_line=2} }"));
    EXPECT_EQ(Profile("estimate ", program).profile["sources"][0]["text"], quoted);
  }
}

TEST(Profile, RefusesBadOutputsBeforeAnyWork) {
  const std::string program = Saved("mine.json", Contents("examples/mlp.hlo"));
  for (const char* command : {"run absent.hlo", "estimate absent.hlo", "overlap absent.hlo",
                              "train --model absent --data absent", "bench --model absent"}) {
    for (const char* flag : {" --profile ", " --trace ", " --tables "})
      ExpectFailure(Systola(command, flag, Scratch("absent/p.json")), 1, "cannot write");
  }
  ExpectFailure(Systola("run ", program, " --trace ", program), 2, "would destroy");
  ExpectFailure(Systola("train --model m --data ", program, " --profile ", program), 2,
                "would destroy");
  ExpectFailure(Systola("run ", program, " --trace ", Scratch("one.json"), " --profile ",
                        Scratch("./one.json")),
                2, "would destroy");
  ExpectFailure(
      Systola("train --model m --data ", Saved("links.csv", "mine"), " --tables ", Scratch("")), 2,
      "would destroy");
  ExpectFailure(Systola("run ", program, " --trace ", Scratch("t"), " --tables ", Scratch("t")), 2,
                "would destroy");
  ExpectFailure(Systola("run ", program, " --tables ", program), 1, "cannot write");
  ExpectFailure(Systola("run ", program, " --profile ", Scratch("p.csv")), 2, "neither a page");
  ExpectFailure(Systola("estimate ", program, " --chip v4,v5e --profile ", Scratch("two.html")), 2,
                "one chip");
  EXPECT_FALSE(std::filesystem::exists(Scratch("two.html")));
}

TEST(Profile, WritesNoTableUnlessItCanWriteAll) {
  std::filesystem::create_directories(Scratch("blocked/tensors.csv"));
  ExpectFailure(Systola("run absent.hlo --tables ", Scratch("blocked")), 1, "tensors.csv: error");
}

TEST(Profile, NotesANameThatSuggestsAnotherFormat) {
  const Answer answer = Systola("estimate examples/mlp.hlo --trace ", Scratch("t.html"),
                                " --tables ", Scratch("t.csv"));
  EXPECT_EQ(answer.status, 0);
  EXPECT_THAT(answer.err, testing::AllOf(HasSubstr("t.html will hold JSON"),
                                         HasSubstr("t.csv will be a folder")));
}

TEST(Profile, MayGoInTheFolderThatTrainingMakes) {
  const std::string train = absl::StrCat(
      "train", kTiny, "--steps 1 --data examples/attention.hlo --output ", Scratch("new/run"));
  ExpectFailure(Systola(train, " --profile ", Scratch("new/run/config.json")), 2, "would destroy");
  ExpectFailure(Systola(train, " --profile ", Scratch("new/other/p.html")), 1, "cannot write");
  JsonOf(train, " --profile ", Scratch("new/run/p.html"), " --tables ", Scratch("new/tables"));
  EXPECT_TRUE(std::filesystem::exists(Scratch("new/run/p.html")));
  EXPECT_TRUE(std::filesystem::exists(Scratch("new/tables/kernels.csv")));
}

TEST(Profile, PrintsRemediesAndHowToFit) {
  const std::string program =
      Saved("big.hlo",
            "ENTRY e { x = f32[131072,131072] parameter(0) ROOT y = f32[131072,131072] tanh(x) }");
  EXPECT_THAT(
      Systola("estimate ", program, " --profile ", Scratch("p.html")).out,
      testing::AllOf(HasSubstr("alone take 128.0 GiB"), HasSubstr("on top of the time above"),
                     HasSubstr("`--resident` says so")));
}

TEST(Profile, QuotesWrappedInstructionsAndSplitsLongNames) {
  const std::string outer = "f(" + std::string(500, 'a') + ")";
  const std::string program =
      Saved("wrapped.hlo", absl::StrCat(R"hlo(ENTRY e {
    x = f32[64,64] parameter(0)
    y = f32[64,64]  // Not its end (
        dot(x,
            x), lhs_contracting_dims={1},
        rhs_contracting_dims={0},
        metadata={op_name=")hlo",
                                        outer, "/g(", std::string(500, 'b'), R"hlo(/c)/dot"}
    ROOT z = f32[64,64] tanh(y)
  })hlo"));
  const Json profile = Profile("estimate ", program).profile;
  EXPECT_EQ(profile["hlo"][0]["text"],
            "y = f32[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  EXPECT_EQ(profile["hlo"][1]["text"], "ROOT z = f32[64,64] tanh(y)");

  std::string text = "ENTRY e { x = f32[64,64] parameter(0)\n";
  for (const char* name : {"y", "z"}) {
    absl::StrAppend(&text, name, " = f32[64,64] dot(x, ", *name == 'y' ? "x" : "y",
                    "), lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name=\"",
                    outer, "/", name, std::string(300, 'b'), "\"}\n");
  }
  EXPECT_THAT(Profile("estimate ", Saved("deep.hlo", text + "}"))
                  .profile["groupings"]["scope"]
                  .at(0)["name"]
                  .get<std::string>(),
              testing::EndsWith("a)"));
}

TEST(Profile, NamesAGatherAndBothItsShapes) {
  JsonOf("estimate --devices 8 ", Saved("gather.hlo", R"(ENTRY e {
    part = bf16[16,64] parameter(0)
    ROOT whole = bf16[128,64] all-gather(part), dimensions={0}, replica_groups={}
  })"),
         " --tables ", Scratch("tables"));
  EXPECT_THAT(Contents(Scratch("tables/collectives.csv")),
              testing::AllOf(HasSubstr("all-gather bf16[16,64] to bf16[128,64]"),
                             HasSubstr(",\"whole\"\n")));
}

TEST(Diff, WarnsOfACallAgainstABatch) {
  JsonOf("estimate examples/infeed_loop.hlo --profile ", Scratch("call.json"));
  JsonOf("run examples/infeed_loop.hlo --profile ", Scratch("batch.json"));
  EXPECT_THAT(Systola("diff ", Scratch("call.json"), " ", Scratch("batch.json")).err,
              HasSubstr("one whole call in " + Scratch("call.json")));
  EXPECT_EQ(Systola("diff ", Scratch("batch.json"), " ", Scratch("batch.json")).err, "");
}

TEST(Diff, CallsNoKernelNewThatMayHaveBeenUnlisted) {
  // Either chain's 2,100 kernels are the costlier, so other kernels are left unlisted.
  for (const std::string wide : {"x", "y"}) {
    std::string text = "ENTRY main {\n";
    std::vector<std::string> shapes;
    for (const std::string chain : {"x", "y"}) {
      absl::StrAppend(&text, chain,
                      "0 = ", shapes.emplace_back(chain == wide ? "f32[256,256]" : "f32[8,8]"),
                      " parameter(", chain == "y", ")\n");
      for (int i = 1; i <= 2100; ++i) {
        absl::StrAppend(&text, chain, i, " = ", shapes.back(), " dot(", chain, i - 1, ", ", chain,
                        "0), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n");
      }
    }
    absl::StrAppend(&text, "ROOT both = (", shapes[0], ", ", shapes[1], ") tuple(x2100, y2100) }");
    JsonOf("estimate ", Saved("chains.hlo", text), " --profile ", Scratch(wide + ".json"));
  }
  const Json kernels = JsonOf("diff ", Scratch("x.json"), " ", Scratch("y.json"))["kernels"];
  EXPECT_EQ(kernels.size(), 3801);
  for (const Json& kernel : kernels)
    ASSERT_THAT(kernel["outcome"].get<std::string>(), Not(testing::AnyOf("new", "gone")));
  EXPECT_NEAR(SumOf(kernels, "change_device_seconds"), 0, 1e-9);
}

TEST(Diff, SaysWhatGotSlowerAndWhatGotFaster) {
  const std::string before = Scratch("before.html");
  const std::string after = Scratch("after.json");
  const std::string changed =
      Saved("changed.hlo",
            absl::StrReplaceAll(Contents("examples/mlp.hlo"), {{"784", "128"}, {"10]", "4096]"}}));
  const Json first = JsonOf("estimate examples/mlp.hlo --profile ", before);
  const Json second = JsonOf("estimate ", changed, " --profile ", after);
  const Json diff = JsonOf("diff ", before, " ", after, " --output ", Scratch("diff.html"));
  EXPECT_EQ(diff["before"]["device_seconds"], first["device_seconds"]);
  EXPECT_EQ(diff["after"]["device_seconds"], second["device_seconds"]);
  EXPECT_EQ(diff["kernels"][0]["name"], "product2");
  EXPECT_EQ(diff["kernels"][0]["outcome"], "slower");
  EXPECT_EQ(diff["kernels"][1]["outcome"], "faster");
  const double change =
      second["device_seconds"].get<double>() - first["device_seconds"].get<double>();
  EXPECT_NEAR(SumOf(diff["kernels"], "change_device_seconds"), change, 1e-9 * change);
  EXPECT_THAT(Systola("diff ", before, " ", after).out,
              testing::ContainsRegex("slower kernels\n.*product2.*faster kernels\n.*product1"));
  ExpectFailure(Systola("diff ", Scratch("diff.html"), " ", after), 1, "not a Systola profile");
  ExpectFailure(Systola("diff ", before, " ", after, " --output ", before), 2, "would destroy");
}

TEST(Diff, OpensTheFirstFormatAsPeopleSaveIt) {
  const std::string sample = "tests/data/profile-format-1.json";
  const std::string page =
      absl::StrCat("<!doctype html>\n", R"(<script id="data" type="application/json">)",
                   Contents(sample), "</script>\n");
  for (const std::string& text : {Contents(sample), page, Json::parse(Contents(sample)).dump(2)}) {
    const std::string resaved =
        Saved("resaved", "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}}));
    const Json diff = JsonOf("diff ", sample, " ", resaved);
    EXPECT_EQ(diff["after"]["title"], "run data_parallel.hlo");
    EXPECT_NEAR(diff["after"]["device_seconds"], 2.2685e-05, 1e-9);
    EXPECT_EQ(diff["kernels"].size(), 9);
    for (const Json& kernel : diff["kernels"]) EXPECT_EQ(kernel["outcome"], "same");
  }
}

TEST(Diff, NamesWhatIsWrongWithAFile) {
  const std::string sample = "tests/data/profile-format-1.json";
  const std::string text = Contents(sample);
  const auto with = [&](const char* old, const char* now) {
    return absl::StrReplaceAll(text, {{old, now}});
  };
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"ENTRY main {}", "not a Systola profile"},
      {R"({"device_seconds": 1})", "not a Systola profile"},
      {R"({"traceEvents": []})", "a trace"},
      {text.substr(0, text.size() / 2), "damaged"},
      {with(R"("format_version":1)", R"("format_version":2)"), "newer"},
      {with(R"("format_version":1)", R"("format_version":0.5)"), "'format_version' is 0.5"},
      {with(R"("steps":1.0)", R"("steps":0)"), "'steps' is 0"},
      {with(R"("steps":1.0)", R"("steps":1e-320)"), "'steps' is 1e-320"},
      {with(R"("device_seconds_per_step":)", R"("device_seconds_per_step":-)"), "cannot be -"},
      {with(R"("verdict")", R"("other")"), "damaged"},
      {with(R"("steps":1.0)", R"("steps":"one")"), "damaged"},
      {absl::StrCat(R"({"a":)", std::string(200'000, '['), std::string(200'000, ']'), "}"),
       "not a"}};
  for (const auto& [contents, cause] : cases)
    ExpectFailure(Systola("diff ", sample, " ", Saved("bad.json", contents)), 1, cause);
  ExpectFailure(Systola("diff absent.html ", sample), 1, "cannot read");
}

}  // namespace
}  // namespace systola
