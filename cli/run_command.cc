#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/median.h"
#include "cli/commands.h"
#include "cli/infeed_report.h"
#include "cli/job.h"
#include "cli/numerics_report.h"
#include "cli/profile_files.h"
#include "cli/profile_subject.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "driver/feed_io.h"
#include "driver/random_inputs.h"
#include "driver/tensor_io.h"
#include "tensor/files/tensor_file.h"

namespace systola::cli {
namespace {

// "{1, 2, 3, ..., 7, 8, 9}", in row-major order.
std::string Excerpt(const Tensor& tensor) {
  constexpr int64_t kWhole = 16;
  constexpr int64_t kEnds = 3;
  const int64_t count = tensor.element_count();
  std::vector<std::string> shown;
  for (int64_t i = 0; i < count; ++i) {
    if (count > kWhole && i == kEnds) {
      shown.emplace_back("...");
      i = count - kEnds;
    }
    shown.push_back(ElementToString(tensor, i));
  }
  return tensor.dims().empty() ? shown[0] : absl::StrCat("{", absl::StrJoin(shown, ", "), "}");
}

void AddResults(std::span<const Tensor> results, Report& report) {
  constexpr size_t kShown = 16;
  Json& listed = report.json["results"] = Json::array();
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string name = absl::StrCat("out", i);
    const std::string shape = ToString(results[i].shape());
    listed.push_back({{"name", name}, {"shape", shape}, {"excerpt", Excerpt(results[i])}});
    if (i < kShown)
      absl::StrAppend(&report.text, name, " = ", shape, " ", Excerpt(results[i]), "\n");
  }
  if (results.size() > kShown) {
    absl::StrAppend(&report.text, "and ", results.size() - kShown,
                    " more; --output writes them all\n");
  }
  if (!results.empty()) report.text += '\n';
}

// Everything that comes from files or goes to them. A path that cannot be written is refused
// before the run, not after it.
class RunFiles {
 public:
  static absl::StatusOr<RunFiles> Open(const Program& program, const Options& options) {
    RunFiles files(options);
    if (!options.output.empty() && IsFirstRank())
      RETURN_IF_ERROR(CheckWritable(options.output, program.result_shapes()));
    RETURN_IF_ERROR(files.OpenInfeed(program));
    RETURN_IF_ERROR(files.OpenOutfeed(program));
    const std::vector<Shape> shapes = program.parameter_shapes();
    if (!options.inputs.empty()) {
      ASSIGN_OR_RETURN(files.arguments_, ReadArguments(options.inputs, shapes));
    } else if (!shapes.empty()) {
      files.arguments_ = RandomInputs(shapes, options.seed);
      files.made_up_.emplace_back("inputs");
    }
    if (options.random_constants) files.made_up_.emplace_back("constants");
    return files;
  }

  const std::vector<Tensor>& arguments() const { return arguments_; }
  const std::vector<std::string>& made_up() const { return made_up_; }

  const Feeds& RestartFeeds() {
    if (outfeed_) feeds_.sink = outfeed_->Restart();
    return feeds_;
  }

  absl::Status Write(std::span<const Tensor> results) const {
    if (outfeed_) RETURN_IF_ERROR(WriteResults(options_.outfeed, outfeed_->Stacked()));
    return options_.output.empty() ? absl::OkStatus() : WriteResults(options_.output, results);
  }

 private:
  explicit RunFiles(const Options& options) : options_(options), feeds_(FeedsOf(options)) {}

  absl::Status Unused(std::string_view what) const {
    return Error(options_.program, ": error: the program has no ", what, "\nhint: leave out --",
                 what);
  }

  absl::Status OpenInfeed(const Program& program) {
    if (InfeedKinds(program).empty()) {
      return options_.infeed.empty() ? absl::OkStatus() : Unused("infeed");
    }
    if (options_.infeed.empty()) made_up_.emplace_back("infeed");
    ASSIGN_OR_RETURN(feeds_, WithInfeed(feeds_, program, options_.infeed, options_.seed));
    return absl::OkStatus();
  }

  absl::Status OpenOutfeed(const Program& program) {
    if (options_.outfeed.empty() || !IsFirstRank()) return absl::OkStatus();
    const BatchKinds kinds = OutfeedKinds(program);
    if (kinds.empty()) return Unused("outfeed");
    outfeed_.emplace(kinds);
    std::vector<Shape> shapes;
    for (const auto& kind : kinds) shapes.insert(shapes.end(), kind.begin(), kind.end());
    return CheckWritable(options_.outfeed, shapes);
  }

  const Options& options_;
  std::vector<Tensor> arguments_;
  Feeds feeds_;
  std::optional<OutfeedCollector> outfeed_;
  std::vector<std::string> made_up_;
};

class RunCommand final : public Command {
 public:
  Help help() const override {
    return {"run", "Run a program, and print its results, wall time and device time",
            "examples/mlp.hlo --inputs args.safetensors --output results.npz"};
  }

  void AddFlags(Flags& flags) override {
    AddProgram(flags, options);
    AddGradientFlags(flags, options);
    flags.Value(
        "--inputs", "FILE", &options.inputs,
        ".safetensors or .npz with arg0, arg1, ..., or repeat the flag with a .npy for each "
        "parameter (default: random)");
    flags.Value("--output", "FILE", &options.output, "Write the results as out0, out1, ...");
    flags.Value("--infeed", "FILE", &options.infeed,
                "in0, in1, ..., with a leading axis of one entry for each batch (default: random)");
    flags.Value("--outfeed", "FILE", &options.outfeed,
                "Write the outfeed as out0, out1, ..., likewise");
    AddQueueFlags(flags, options);
    flags
        .Value("--repeat", "N", &repeat_, "Run N times with the inputs resident; report the median")
        .Between(1, 1e8);
    flags.Switch(
        "--compare", &options.compare,
        "Also run in full precision, and list the instructions where the error grows most");
    flags.Switch("--stop-on-nan", &options.stop_on_nan,
                 "Fail at the first instruction that makes a NaN or an infinity");
    AddKernelsFlag(flags, options);
    AddProfileFlags(flags, options);
    AddResidentFlag(flags, options);
    AddCompileFlags(flags, options);
    AddPodFlags(flags, options);
    AddRandomConstants(flags, options);
    AddEngineFlags(flags, options);
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(CheckProfileFiles(options));
    const double start = WallNow();
    ASSIGN_OR_RETURN(const Program program, LoadProgram(options));
    const bool on_pod = isa::RunsOnPod(*program.executable());
    if (!on_pod && !IsFirstRank()) return absl::OkStatus();
    if (on_pod && (options.compare || options.stop_on_nan)) {
      return BadUsage(
          "error: --compare and --stop-on-nan follow one device\nhint: run the program as it was "
          "before partitioning");
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Runner> runner,
                     Runner::Create(program, RunOptionsOf(options)));
    const double compile_seconds = WallNow() - start;
    ASSIGN_OR_RETURN(RunFiles files, RunFiles::Open(program, options));
    ASSIGN_OR_RETURN(const Report numerics,
                     DebugNumerics(program, files.arguments(), files.RestartFeeds(), options));

    Outcome outcome;
    std::vector<double> wall_times;
    for (int run = 0; run < repeat_; ++run) {
      outcome = {};  // Lets the runner have the results' memory back.
      ASSIGN_OR_RETURN(outcome, runner->Run(files.arguments(), files.RestartFeeds()));
      wall_times.push_back(outcome.timeline.wall_seconds);
    }
    if (!IsFirstRank()) return absl::OkStatus();
    RETURN_IF_ERROR(files.Write(outcome.results));

    Report report;
    AddResults(outcome.results, report);
    report.json["random"] = files.made_up();
    if (!files.made_up().empty()) {
      report.Line("random", absl::StrCat(absl::StrJoin(files.made_up(), " and "), ", from seed ",
                                         options.seed));
    }
    report.json["compile_seconds"] = compile_seconds;
    report.json["wall_seconds"] = Median(wall_times);
    report.Line("wall time",
                absl::StrCat(FormatSeconds(Median(wall_times)),
                             repeat_ > 1 ? absl::StrCat(", the median of ", repeat_, " runs") : "",
                             ", after ", FormatSeconds(compile_seconds), " to compile"));
    AddDeviceSummary(*program.executable(), outcome.timeline, report);
    if (outcome.timeline.infeed) AddInfeed(*outcome.timeline.infeed, report);
    AddKernels(*program.executable(), outcome.timeline, options.kernels, report);
    report.text += numerics.text;
    report.json.update(numerics.json);
    if (options.wants_profile()) {
      options.resident = options.resident || repeat_ > 1;
      profiler::Subject subject = SubjectOf(options, "run", program, std::move(outcome.timeline));
      subject.timeline.wall_seconds = Median(wall_times);
      if (repeat_ > 1) {
        subject.notes.push_back(absl::StrCat("The wall time is the median of ", repeat_,
                                             " runs. That of each kernel is from the last."));
      }
      RETURN_IF_ERROR(WriteProfileFiles(options, subject, report));
    }
    report.Print(options.json);
    return absl::OkStatus();
  }

 private:
  int repeat_ = 1;
};

}  // namespace

std::unique_ptr<Command> MakeRun() { return std::make_unique<RunCommand>(); }

}  // namespace systola::cli
