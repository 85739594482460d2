#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "cli/chip_choice.h"
#include "cli/commands.h"
#include "cli/pod_choice.h"
#include "cli/profile_files.h"
#include "cli/profile_subject.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "driver/diagnosis.h"
#include "driver/host_memory.h"

namespace systola::cli {
namespace {

constexpr int kKernelsShown = 5;

using Row = std::vector<std::string>;

void AddLargestBuffers(const isa::Executable& executable, Report& report) {
  constexpr size_t kShown = 5;
  std::vector<const isa::Buffer*> buffers = BuffersAtPeak(executable);
  buffers.resize(std::min(buffers.size(), kShown));
  std::vector<Row> rows = {{"largest buffers at the peak", "kind", "size", "of it padding"}};
  Json& listed = report.json["largest_buffers"] = Json::array();
  for (const isa::Buffer* buffer : buffers) {
    const std::string kind = absl::AsciiStrToLower(isa::Buffer::Kind_Name(buffer->kind()));
    const int64_t padding = std::max<int64_t>(buffer->device_bytes() - buffer->bytes(), 0);
    rows.push_back({Printable(buffer->label()), kind,
                    FormatBytes(static_cast<double>(buffer->device_bytes())),
                    FormatBytes(static_cast<double>(padding))});
    listed.push_back({{"buffer", buffer->label()},
                      {"kind", kind},
                      {"bytes", buffer->device_bytes()},
                      {"padding_bytes", padding}});
  }
  if (!buffers.empty()) report.Table(rows, "llrr");
}

Report ReportOf(const isa::Executable& executable, const Timeline& timeline,
                const Options& options) {
  Report report;
  AddDeviceSummary(executable, timeline, report);
  AddKernels(executable, timeline, options.kernels, report);
  AddLargestBuffers(executable, report);
  return report;
}

std::string CsvCell(const Json& value) {
  return value.is_string() ? CsvText(value.get<std::string>()) : value.dump();
}

// One estimate for each chip, in three forms.
class Sweep {
 public:
  explicit Sweep(bool shows_pods) : shows_pods_(shows_pods) {}

  // `estimate` is the JSON of the chip's own report.
  void Add(const ChosenChip& chosen, Json estimate) {
    if (!chosen.file.empty()) estimate["chip_file"] = chosen.file;
    estimate["set"] = FieldsOf(chosen.changes);
    points_.push_back(std::move(estimate));
  }

  std::string Csv() const {
    std::string text;
    for (const Json& point : points_) {
      Row heading = {"chip"};
      Row cells = {CsvCell(LabelOf(point))};
      Json columns = ChoicesOf(point);
      for (const char* key : {"device_seconds", "bound", "mxu_utilisation", "hbm_bytes",
                              "peak_hbm_bytes", "fits", "array_cycles", "checked"}) {
        columns[key] = point[key];
      }
      for (const auto& column : columns.items()) {
        heading.push_back(column.key());
        cells.push_back(CsvCell(column.value()));
      }
      if (text.empty()) text = absl::StrJoin(heading, ",") + "\n";
      absl::StrAppend(&text, absl::StrJoin(cells, ","), "\n");
    }
    return text;
  }

  // The points go through all the chips for each pod.
  Report Table(std::span<const Chip> chips) const {
    Row heading = {"chip"};
    const Json choices = ChoicesOf(points_[0]);
    for (const auto& setting : choices.items()) heading.push_back(setting.key());
    const std::string alignment = "l" + std::string(heading.size() - 1, 'r') + "rlrrrll";
    heading.insert(heading.end(), {"device time", "bound", "MXU use", "HBM traffic", "peak HBM",
                                   "fits", "error against silicon"});
    std::vector<Row> rows = {heading};
    for (size_t i = 0; i < points_.size(); ++i)
      rows.push_back(RowOf(points_[i], chips[i % chips.size()]));
    Report report{.json = {{"sweep", points_}}};
    report.Table(rows, alignment);
    return report;
  }

 private:
  static std::string LabelOf(const Json& point) {
    return point[point.contains("chip_file") ? "chip_file" : "chip"];
  }

  Json ChoicesOf(const Json& point) const {
    Json choices = point["set"];
    if (!shows_pods_) return choices;
    for (const char* key : {"topology", "devices"}) choices[key] = point["pod"][key];
    return choices;
  }

  Row RowOf(const Json& point, const Chip& chip) const {
    Row row = {Printable(LabelOf(point))};
    for (const Json& value : ChoicesOf(point)) {
      row.push_back(value.is_string()    ? value.get<std::string>()
                    : value.is_boolean() ? value.dump()
                                         : absl::StrCat(value.get<double>()));
    }
    row.insert(row.end(),
               {FormatSeconds(point["device_seconds"]), point["bound"].get<std::string>(),
                FormatPercent(point["mxu_utilisation"]), FormatBytes(point["hbm_bytes"]),
                FormatBytes(point["peak_hbm_bytes"]), point["fits"].get<bool>() ? "yes" : "no",
                chip.checks().empty() ? "not checked" : MeanErrors(chip)});
    return row;
  }

  bool shows_pods_;
  std::vector<Json> points_;
};

absl::Status PrintSweep(const ProgramChoice& choice, const Options& options, int64_t trip_count,
                        bool csv) {
  std::vector<Chip> chips;
  for (const ChosenChip& chosen : choice.chips) chips.push_back(chosen.chip);
  ASSIGN_OR_RETURN(const std::vector<PodOptions> pods, ChoosePods(options));
  Sweep sweep(!pods.empty());
  Report caveats;  // They are the program's, the same on every chip.
  size_t done = 0;
  const auto add = [&](const isa::Executable& executable) {
    const Timeline timeline = Estimate(executable, trip_count);
    if (done == 0) {
      PrintNotices(executable);
      AddCaveats(executable, timeline, caveats);
    }
    sweep.Add(choice.chips[done++ % chips.size()], ReportOf(executable, timeline, options).json);
  };
  CompileOptions compile = CompileOptionsOf(options);
  for (size_t i = 0; i < std::max<size_t>(pods.size(), 1); ++i) {
    if (!pods.empty()) compile.pod = pods[i];
    RETURN_IF_ERROR(CompileForEach(choice.stored, compile, chips, add));
  }
  if (csv) {
    std::cerr << caveats.text;
    std::cout << sweep.Csv();
    return absl::OkStatus();
  }
  Report report = sweep.Table(chips);
  if (!caveats.text.empty()) absl::StrAppend(&report.text, "\n", caveats.text);
  report.Print(options.json);
  return absl::OkStatus();
}

class EstimateCommand final : public Command {
 public:
  Help help() const override {
    return {"estimate", "Give device time, memory and bottleneck from shapes alone",
            "examples/mlp.hlo --chip v4,v5e --set cores=1,2\n\n"
            "Lists in --chip, --set, --devices and --topology make a sweep: a row for each "
            "combination."};
  }

  void AddFlags(Flags& flags) override {
    options.kernels = kKernelsShown;
    options.may_sweep = true;
    AddProgram(flags, options);
    AddGradientFlags(flags, options);
    AddKernelsFlag(flags, options);
    flags
        .Value("--trip-count", "N", &trip_count_,
               "The trips of each loop that cannot be analysed (default: 1)")
        .Between(0, 1e15);
    flags.Switch("--csv", &csv_, "Print a row of CSV for each chip").Excludes("--json");
    AddProfileFlags(flags, options);
    AddResidentFlag(flags, options);
    AddCompileFlags(flags, options);
    AddPodFlags(flags, options);
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(CheckProfileFiles(options));
    ASSIGN_OR_RETURN(ProgramChoice choice, ChooseProgram(options));
    ASSIGN_OR_RETURN(const std::vector<PodOptions> pods, ChoosePods(options));
    if (choice.chips.size() > 1 || pods.size() > 1 || csv_) {
      if (!options.wants_profile()) return PrintSweep(choice, options, trip_count_, csv_);
      return BadUsage(
          "error: a profile is of one chip and one pod, with no --csv\nhint: profile each by "
          "itself, and compare two with `systola diff`");
    }
    ASSIGN_OR_RETURN(const Program program, LoadProgram(std::move(choice), options));
    const isa::Executable& executable = *program.executable();
    const Timeline timeline = Estimate(executable, trip_count_);
    Report report = ReportOf(executable, timeline, options);
    if (options.wants_profile()) {
      RETURN_IF_ERROR(
          WriteProfileFiles(options, SubjectOf(options, "estimate", program, timeline), report));
    }
    report.Print(options.json);
    return absl::OkStatus();
  }

 private:
  int64_t trip_count_ = 1;
  bool csv_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeEstimate() { return std::make_unique<EstimateCommand>(); }

}  // namespace systola::cli
