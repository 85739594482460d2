#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "systolic/chip_fields.h"
#include "tests/cli/command_line.h"

// Chips as data, what `estimate` says, and sweeps.
namespace systola {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kSample[] = "tests/data/chip-format-1.txtpb";
constexpr char kEstimate[] = "estimate examples/mlp.hlo ";

std::string Entry(std::string_view body) {
  return Saved("entry.hlo", absl::StrCat("ENTRY main {\n", body, "\n}"));
}

std::string Matmul(std::string_view operand, std::string_view result) {
  return Entry(absl::StrCat("x = ", operand, "[8192,8192] parameter(0)\nw = ", operand,
                            "[8192,8192] parameter(1)\nROOT y = ", result,
                            "[8192,8192] dot(x, w), lhs_contracting_dims={1}, "
                            "rhs_contracting_dims={0}"));
}

TEST(Chips, PresetsHaveThePublishedFigures) {
  // For a whole chip. A type that it has no support for runs at the bf16 rate.
  struct Published {
    const char* name;
    double devices, bf16, int8, fp8, hbm_gib, hbm_gb_per_s, spare_mib;
  };
  constexpr Published kChips[] = {
      {"tpu-v1", 1, 23, 92, 23, 8, 34, 0},          {"tpu-v2", 2, 46, 46, 46, 16, 700, 0},
      {"tpu-v3", 2, 123, 123, 123, 32, 900, 0},     {"tpu-v4", 1, 275, 275, 275, 32, 1200, 128},
      {"tpu-v5e", 1, 197, 393, 197, 16, 819, 112},  {"tpu-v5p", 1, 459, 918, 459, 95, 2765, 96},
      {"tpu-v6e", 1, 918, 1836, 918, 32, 1638, 96}, {"tpu-7x", 2, 2307, 2307, 4614, 192, 7380, 0}};
  const Json chips = JsonOf("chips")["chips"];
  ASSERT_EQ(chips.size(), std::size(kChips));
  for (size_t i = 0; i < chips.size(); ++i) {
    const Published& published = kChips[i];
    SCOPED_TRACE(published.name);
    const auto whole = [&](const char* key) {
      return published.devices * chips[i][key].get<double>();
    };
    EXPECT_EQ(chips[i]["name"], published.name);
    EXPECT_NEAR(whole("peak_bf16_flops") / 1e12 / published.bf16, 1, 0.005);
    EXPECT_NEAR(whole("peak_int8_ops") / 1e12 / published.int8, 1, 0.005);
    EXPECT_NEAR(whole("peak_fp8_flops") / 1e12 / published.fp8, 1, 0.005);
    EXPECT_EQ(whole("hbm_gib"), published.hbm_gib);
    EXPECT_EQ(whole("hbm_gb_per_s"), published.hbm_gb_per_s);
    EXPECT_LE(whole("on_chip_mib"), published.spare_mib);
  }
}

TEST(Chips, APrintedChipLoadsBackAndIsUncheckedOnceEdited) {
  const Json presets = JsonOf("chips")["chips"];
  for (const Json& preset : presets) {
    const std::string text = Systola("chips ", preset["name"].get<std::string>()).out;
    EXPECT_EQ(JsonOf("chips ", Saved("copy.txtpb", text)), preset);
    const std::string edited =
        Saved("edit.txtpb", absl::StrReplaceAll(text, {{"\nhbm_gib: ", "\nhbm_gib: 1"}}));
    EXPECT_THAT(Systola(kEstimate, "--chip ", edited).out,
                HasSubstr("not checked against silicon"));
  }
  EXPECT_EQ(JsonOf("chips V5E"), JsonOf("chips TPU-V5E"));
}

TEST(Chips, EveryFieldOfTheMessageHasARange) {
  constexpr int kOthers = 4;  // format_version, name, based_on and checks.
  EXPECT_EQ(std::ssize(ChipFields()) + kOthers, Chip::descriptor()->field_count());
}

TEST(Chips, TheClockHoldsAtBothEndsOfEveryRange) {
  for (const auto end : {&ChipField::least, &ChipField::most}) {
    std::string flags;
    for (const ChipField& field : ChipFields()) {
      if (field.name == "host_link") continue;
      absl::StrAppend(&flags, " --set ", field.name, "=", field.*end);
    }
    for (const std::string& program :
         {std::string("examples/attention.hlo"), Matmul("s8", "s32")}) {
      EXPECT_GT(JsonOf("estimate ", program, flags)["device_seconds"].get<double>(), 0) << flags;
    }
  }
}

TEST(ChipFile, TheStoredSampleLoadsHoweverItWasSaved) {
  const Json sample = JsonOf("chips ", kSample);
  EXPECT_EQ(sample["mxu_columns"], 32);
  EXPECT_EQ(sample["overlap_tiles"], false);
  const std::string windows =
      absl::StrReplaceAll(Contents(kSample), {{"\n", "\r\n"}, {"mxu", "MXU"}, {"true", "TRUE"}});
  EXPECT_EQ(JsonOf("chips ", Saved("windows.txtpb", "\xEF\xBB\xBF" + windows)), sample);
  EXPECT_EQ(JsonOf("run examples/mlp.hlo --chip ", kSample)["results"],
            JsonOf("run examples/mlp.hlo")["results"]);
}

TEST(ChipFile, OneOfFormatOneGetsTheLinksAndTheHostOfItsPreset) {
  EXPECT_EQ(JsonOf("chips ", kSample)["link_gb_per_s"], JsonOf("chips v4")["link_gb_per_s"]);
  const std::string printed = Systola("chips v6e").out;
  const std::string old = absl::StrReplaceAll(printed.substr(0, printed.find("devices_per_chip")),
                                              {{"format_version: 2", "format_version: 1"}});
  EXPECT_EQ(JsonOf("chips ", Saved("old.txtpb", old)), JsonOf("chips v6e"));
}

TEST(ChipFile, NamesTheKindOfHostLink) {
  EXPECT_EQ(JsonOf("chips v4")["host_link"], "PCIE");
  EXPECT_EQ(JsonOf("chips v4 --set host_link=Coherent")["host_link"], "COHERENT");
  const std::string file = Saved("shared.txtpb", "based_on: 'v4' host_link: coherent");
  EXPECT_EQ(JsonOf("chips ", file)["host_link"], "COHERENT");
}

TEST(ChipFile, InheritsAllButTheNameAndTheChecks) {
  const Json chip = JsonOf("chips ", Saved("small-µ.txtpb", R"(based_on: "V6e" vmem_mib: 8
      checks { group: "ops" rows: 9 mean_error_percent: 0.1 })"));
  EXPECT_EQ(chip["name"], "small-µ");
  EXPECT_EQ(chip["mxu_rows"], 256);
  EXPECT_EQ(chip["scoped_vmem_mib"], 8);
  EXPECT_EQ(chip["checked"], false);
}

TEST(ChipFile, FaultsNameTheirPlaceAndCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"based_on: 'v4'\n  clock_gzh: 2", ":2:3: error: a chip has no field 'clock_gzh'"},
      {"clock_gzh: 2", "did you mean 'clock_ghz'?"},
      {"based_on: 'v4'\ncores: 0", ":2:1: error: cores is 0, not between 1 and 4096"},
      {"based_on: 'v4'\nclock_ghz: nan", ":2:1: error: clock_ghz is nan"},
      {"based_on: 'v4'\nhbm_efficiency: 85", ":2:1: error: hbm_efficiency is 85"},
      {"based_on: 'v4'\nscoped_vmem_mib: 17", ":2:1: error: scoped_vmem_mib is 17, more than"},
      {"based_on: 'v4'\ncores: 1.5", ":2:8: error: "},
      {"cores: 1\ncores: 2", "multiple times"},
      {"based_on: 'v9'", ":1:1: error: there is no preset 'v9'"},
      {"name: '\\033[2J'", ":1:1: error: a name is"},
      {"cores: 1", ": error: the chip lacks clock_ghz, mxus_per_core"},
      {"links: 6\nformat_version: 3", ":2:1: error: the file is of format_version 3"},
      {std::string("c\0o\0", 4), "not UTF-8"}};
  for (const auto& [text, cause] : cases) {
    ExpectFailure(Systola(kEstimate, "--chip ", Saved("bad.txtpb", text)), 1, cause);
  }
  EXPECT_EQ(Systola(kEstimate, "--chip absent.txtpb").status, 1);
}

TEST(Set, MistakesAreBadUsage) {
  const std::pair<const char*, const char*> cases[] = {
      {"--set cores", "KEY=VALUE"},
      {"--set corse=2", "did you mean 'cores'?"},
      {"--set cores=1.5", "a whole number"},
      {"--set cores=1,", "a plain number"},
      {"--set hbm_gib=-1", "not between"},
      {"--set overlap_tiles=2", "true or false"},
      {"--set cores=1 --set CORES=2", "set twice"},
      {"--set scoped_vmem_mib=17", "more than vmem_mib"},
      {"--chip v4,v9", "no chip named 'v9'"},
      {"--csv --json", "--csv"}};
  for (const auto& [flags, cause] : cases) ExpectFailure(Systola(kEstimate, flags), 2, cause);
  for (const char* command :
       {"run x", "compile x --output y", "bench", "generate --model m --prompt p"}) {
    ExpectFailure(Systola(command, " --chip v4,v5e"), 2, "takes one chip");
    ExpectFailure(Systola(command, " --set cores=1,2"), 2, "takes one chip");
  }
}

TEST(Set, AppliesOnTopOfAnExecutablesOwnChip) {
  const std::string executable = Scratch("mlp.systola");
  JsonOf("compile examples/mlp.hlo --chip v5e --set hbm_gb_per_s=10 --output ", executable);
  const Json stored = JsonOf("estimate --set Clock_GHz=0.1 ", executable);
  EXPECT_EQ(stored, JsonOf(kEstimate, "--chip v5e --set hbm_gb_per_s=10 --set clock_ghz=0.1"));
  EXPECT_EQ(stored["checked"], false);
  EXPECT_EQ(JsonOf(kEstimate, "--set cores=2"), JsonOf(kEstimate));
}

TEST(Estimate, NamesTheBound) {
  const auto bound = [](const std::string& program) {
    return JsonOf("estimate ", program)["bound"];
  };
  EXPECT_EQ(bound(Matmul("bf16", "bf16")), "compute");
  EXPECT_EQ(bound(Entry("x = f32[4096,4096] parameter(0) ROOT y = f32[4096,4096] negate(x)")),
            "memory");
  EXPECT_EQ(bound(Entry("x = f32[8] parameter(0) ROOT y = f32[8] negate(x)")), "launch");
  EXPECT_EQ(bound(Saved("gather.hlo", R"(HloModule m, replica_count=2
    ENTRY main {
      x = f32[4096,4096] parameter(0)
      ROOT y = f32[8192,4096] all-gather(x), dimensions={0}, replica_groups={{0,1}}
    })")),
            "link");
}

TEST(Estimate, AccountsForAScattersTime) {
  const Json estimate = JsonOf("estimate ", Saved("histogram.hlo", R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
    ENTRY main {
      bins = f32[256] parameter(0)
      ids = s32[100000] parameter(1)
      weights = f32[100000] parameter(2)
      ROOT added = f32[256] scatter(bins, ids, weights), update_window_dims={},
          inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
    })"));
  EXPECT_EQ(estimate["bound"], "compute");
  EXPECT_NEAR(
      estimate["busy_seconds"]["scatter"].get<double>() / estimate["device_seconds"].get<double>(),
      1, 0.01);
}

TEST(Estimate, UtilisationIsUsefulWorkOverThePeakForItsType) {
  const Json chip = JsonOf("chips v5e");
  for (const auto& [operand, result, peak] :
       {std::tuple("bf16", "bf16", "peak_bf16_flops"), std::tuple("s8", "s32", "peak_int8_ops")}) {
    const Json estimate = JsonOf("estimate --chip v5e ", Matmul(operand, result));
    EXPECT_NEAR(estimate["mxu_utilisation"].get<double>(),
                0x1p40 / chip[peak].get<double>() / estimate["device_seconds"].get<double>(), 1e-9);
    EXPECT_EQ(estimate["kernels"][0]["from"], "y at line 4");
  }
}

TEST(Estimate, SaysByHowMuchAProgramDoesNotFitAndRunRefusesIt) {
  const std::string program =
      Entry("x = f32[1000,300] parameter(0) ROOT y = f32[1000,300] negate(x)");
  const std::string small = absl::StrCat(program, " --set hbm_gib=0.001953125");  // 2 MiB.
  constexpr int kPadded = 4 * 1024 * 304;
  const Json estimate = JsonOf("estimate ", small);
  EXPECT_EQ(estimate["excess_hbm_bytes"], 2 * kPadded - (2 << 20));
  EXPECT_EQ(estimate["largest_buffers"][0]["padding_bytes"], kPadded - 4 * 1000 * 300);
  EXPECT_THAT(Systola("estimate ", small).out, HasSubstr("does not fit, by 384.0 KiB"));
  ExpectFailure(Systola("run ", small), 1, "384.0 KiB more than the 2.0 MiB");
  EXPECT_EQ(JsonOf("run --ignore-memory-limit ", small)["fits"], false);
}

TEST(Estimate, TripCountSetsTheLoopsThatCannotBeAnalysed) {
  const std::string program = Saved("halve.hlo", R"(
    large {
      x = f32[] parameter(0)
      one = f32[] constant(1)
      ROOT more = pred[] compare(x, one), direction=GT
    }
    root {
      x = f32[] parameter(0)
      ROOT y = f32[] sqrt(x)
    }
    ENTRY main {
      x = f32[] parameter(0)
      ROOT loop = f32[] while(x), condition=large, body=root
    })");
  const Json estimate = JsonOf("estimate --trip-count 40 ", program);
  EXPECT_THAT(estimate["assumed"][0].get<std::string>(), StartsWith("40 trips of loop"));
  EXPECT_GE(estimate["kernels"][0]["runs"].get<double>(), 40);
  EXPECT_GT(estimate["device_seconds"], JsonOf("estimate ", program)["device_seconds"]);
}

TEST(Sweep, EachRowIsThatChipsOwnEstimate) {
  Json sweep = JsonOf("estimate - --chip v1,v6e --set lanes=64,128 --set overlap_tiles=true,false",
                      " <examples/mlp.hlo")["sweep"];
  ASSERT_EQ(sweep.size(), 8);
  EXPECT_EQ(sweep[6]["set"], Json({{"lanes", 128}, {"overlap_tiles", true}}));
  for (Json& row : sweep) {
    std::string flags = "--chip " + row["chip"].get<std::string>();
    for (const auto& set : row["set"].items()) {
      absl::StrAppend(&flags, " --set ", set.key(), "=", set.value().dump());
    }
    row.erase("set");
    EXPECT_EQ(row, JsonOf(kEstimate, flags));
  }
}

TEST(Sweep, CsvKeepsTextAsText) {
  const std::string executable = Scratch("named.systola");
  JsonOf("compile examples/mlp.hlo --output ", executable, " --chip ",
         Saved("named.txtpb", R"(based_on: "v4" name: '=1+2,"x"')"));
  const std::vector<std::string> lines =
      absl::StrSplit(Systola("estimate --csv --set cores=1,4 ", executable).out, '\n');
  EXPECT_THAT(
      lines, ElementsAre(StartsWith("chip,cores,device_seconds,"),
                         StartsWith(R"("'=1+2,""x""",1,)"), StartsWith(R"("'=1+2,""x""",4,)"), ""));
}

TEST(Sweep, HasALimit) {
  std::string flags;
  for (const char* key : {"cores", "lanes", "sublanes", "mxu_rows"}) {
    absl::StrAppend(&flags, " --set ", key, "=1,2,4,8,16,32");
  }
  ExpectFailure(Systola(kEstimate, flags), 2, "more than 1024 combinations");
}

}  // namespace
}  // namespace systola
