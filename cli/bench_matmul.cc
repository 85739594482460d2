#include "cli/bench_matmul.h"

#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "base/median.h"
#include "cli/pod_choice.h"
#include "cli/pod_report.h"
#include "cli/profile_files.h"
#include "cli/profile_subject.h"
#include "cli/progress.h"
#include "cli/settings.h"
#include "driver/diagnosis.h"
#include "driver/host_memory.h"
#include "models/matmul/operands.h"
#include "systolic/chip.h"

namespace systola::cli {
namespace {

using models::ShardedMatmul;

constexpr ShardedMatmul kUsual[] = {
    {2048, 2048, 2048}, {4096, 4096, 4096}, {512, 768, 3072}, {8, 768, 50257}};
constexpr int64_t kLongestSide = int64_t{1} << 30;

// The median after a run to warm up, whose result is checked. `timeline` becomes the last run's.
absl::StatusOr<double> WallSeconds(const ShardedMatmul& matmul, const Program& program,
                                   const Options& options, Timeline& timeline) {
  RunOptions run = RunOptionsOf(options);
  run.per_device = true;
  run.time_kernels = options.wants_profile();
  const DeviceRange own = run.ranks != nullptr ? run.ranks->OwnDevices(program.devices())
                                               : DeviceRange{0, program.devices()};
  const int64_t bytes_each =
      Shape::Tuple(isa::ShapesOf(program.executable()->parameters())).byte_size();
  ASSIGN_OR_RETURN(const std::unique_ptr<Runner> runner, Runner::Create(program, run));
  RETURN_IF_ERROR(CheckHostMemory("matmul", own.count * bytes_each));
  const std::vector<Tensor> operands = OperandsOf(matmul, own);
  std::vector<double> times;
  // A few short runs can all fall in one hiccup. Ranks must agree, so the clock has no say.
  const bool brief = run.engine == Engine::kFast && program.devices() == 1 && matmul.flops() < 5e9;
  for (int runs = brief ? 41 : matmul.flops() < 5e11 ? 5 : 3, i = 0; i <= runs; ++i) {
    ASSIGN_OR_RETURN(const Outcome outcome, runner->Run(operands));
    if (i == 0) RETURN_IF_ERROR(CheckProduct(matmul, own, outcome.results));
    if (i > 0) times.push_back(outcome.timeline.wall_seconds);
    timeline = outcome.timeline;
  }
  return Median(times);
}

// The grid's columns lie along x, with the cores of each chip. Cutting y breaks its ring, so part
// of it joins them only if the grid would otherwise be far from square.
int64_t ColumnsOf(const isa::Pod& pod, const Chip& chip) {
  constexpr int64_t kMostOblong = 4;
  const int64_t along_x = std::gcd(pod.topology(0) * chip.devices_per_chip(), pod.devices());
  int64_t columns = along_x;
  if (pod.topology_size() < 3 || pod.topology(2) == 1 ||
      pod.devices() <= kMostOblong * along_x * along_x)
    return columns;
  for (int64_t part = 2; part * along_x * part * along_x <= pod.devices(); ++part) {
    if (pod.topology(1) % part == 0 && pod.devices() % (part * along_x) == 0)
      columns = part * along_x;
  }
  return columns;
}

class MatmulTable {
 public:
  MatmulTable(const Options& options, const Chip& chip, Report& report)
      : options_(options), chip_(chip), report_(report) {}

  absl::Status Add(ShardedMatmul matmul, const std::optional<PodOptions>& pod) {
    std::vector<std::string> row = {
        absl::StrCat("matmul ", matmul.m, "x", matmul.k, "x", matmul.n)};
    if (pod) {
      ASSIGN_OR_RETURN(const isa::Pod whole, WholePod(*pod, chip_));
      matmul.columns = ColumnsOf(whole, chip_);
      matmul.rows = whole.devices() / matmul.columns;
    }
    const Progress progress("timing " + row[0]);
    CompileOptions compile = CompileOptionsOf(options_);
    compile.chip = chip_;
    compile.pod = pod;
    ASSIGN_OR_RETURN(hlo::Module module, matmul.Module());
    ASSIGN_OR_RETURN(const Program program, Program::Compile(std::move(module), compile));
    Timeline timeline = program.Estimate();
    const double gflop = 1e-9 * matmul.flops();
    Json result = {{"workload", row[0]},
                   {"value", nullptr},
                   {"unit", "GFLOP/s"},
                   {"device_value", gflop / timeline.device.seconds}};
    if (!options_.estimate_only) {
      ASSIGN_OR_RETURN(const double seconds, WallSeconds(matmul, program, options_, timeline));
      result["value"] = gflop / seconds;
      timeline.wall_seconds = seconds;
    }
    if (options_.wants_profile()) subject_ = SubjectOf("bench " + row[0], program, timeline);
    row.insert(row.end(), {options_.estimate_only ? "" : FormatRate(result["value"]),
                           FormatRate(result["device_value"]), "GFLOP/s"});
    AddWhy(matmul, *program.executable(), timeline, row, result);
    rows_.push_back(std::move(row));
    report_.json["results"].push_back(std::move(result));
    return absl::OkStatus();
  }

  absl::Status Finish() {
    std::vector<std::string> heading = {
        "workload",
        options_.estimate_only
            ? ""
            : absl::StrCat("wall clock (", report_.json["simd"].get<std::string>(), " x ",
                           report_.json["threads"].get<int>(), ")"),
        absl::StrCat("modelled ", Printable(chip_.name())),
        "",
        "of peak",
        "bound",
        "fits",
        "topology",
        "devices",
        "links: exposed",
        "hidden"};
    heading.resize(rows_[0].size());
    rows_.insert(rows_.begin(), std::move(heading));
    report_.Table(rows_, "lrrlrlllrrr");
    return subject_ ? WriteProfileFiles(options_, *subject_, report_) : absl::OkStatus();
  }

 private:
  void AddWhy(const ShardedMatmul& matmul, const isa::Executable& executable,
              const Timeline& timeline, std::vector<std::string>& row, Json& result) const {
    const double peak = PeakFlops(chip_, chip_.bf16_rate()) * isa::DeviceCount(executable);
    const std::string_view bound = Diagnose(executable, timeline).bound;
    const bool fits = HbmExcess(executable) == 0;
    result.update({{"device_seconds", timeline.device.seconds},
                   {"mxu_utilisation", matmul.flops() / timeline.device.seconds / peak},
                   {"bound", bound},
                   {"fits", fits}});
    row.insert(row.end(),
               {FormatPercent(result["mxu_utilisation"]), std::string(bound), fits ? "yes" : "no"});
    if (!executable.has_pod()) return;
    Report pod;
    AddPod(executable, timeline, pod);
    result.update(pod.json);
    row.insert(row.end(),
               {result["pod"]["topology"].get<std::string>(), result["pod"]["devices"].dump(),
                FormatSeconds(result["communication"]["exposed_seconds"]),
                FormatSeconds(result["communication"]["hidden_seconds"])});
  }

  const Options& options_;
  const Chip& chip_;
  Report& report_;
  std::vector<std::vector<std::string>> rows_;
  std::optional<profiler::Subject> subject_;
};

}  // namespace

absl::Status BenchMatmuls(const Options& options, const Chip& chip, const std::string& size,
                          Report& report) {
  std::vector<ShardedMatmul> matmuls(std::begin(kUsual), std::end(kUsual));
  if (options.given.contains("--size")) {
    const std::vector<int64_t> sides = ParseSizes(size, ",x", kLongestSide);
    if (sides.size() != 3) {
      return BadUsage("--size: error: '", Printable(size), "' is not M,K,N, each from 1 to ",
                      kLongestSide, "\nhint: write, for example, --size 8192,8192,8192");
    }
    matmuls = {{sides[0], sides[1], sides[2]}};
  }
  if (options.wants_profile()) matmuls.resize(1);
  ASSIGN_OR_RETURN(const std::vector<PodOptions> chosen, ChoosePods(options));
  std::vector<std::optional<PodOptions>> pods(chosen.begin(), chosen.end());
  if (pods.empty()) pods.emplace_back();
  report.text = options.estimate_only ? "bf16 matmuls into f32\n"
                                      : "bf16 matmuls into f32, with their results checked\n";
  AddAccuracy(chip, report);
  MatmulTable table(options, chip, report);
  for (const ShardedMatmul& matmul : matmuls) {
    for (const std::optional<PodOptions>& pod : pods) RETURN_IF_ERROR(table.Add(matmul, pod));
  }
  return table.Finish();
}

}  // namespace systola::cli
