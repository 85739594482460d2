#include <cmath>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/infeed_report.h"
#include "cli/overlap_training.h"
#include "cli/profile_files.h"
#include "cli/profile_subject.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "driver/diagnosis.h"
#include "driver/feed_io.h"
#include "driver/overlap.h"
#include "profiler/host_sweep.h"
#include "profiler/step_order.h"
#include "systolic/instruction_set.h"

namespace systola::cli {
namespace {

void AddSweep(const InfeedReport& infeed, Report& report) {
  const auto sweep = profiler::SweepHosts(infeed);
  std::vector<std::vector<std::string>> rows = {{"workers"}};
  for (const profiler::HostTrial& trial : sweep[0])
    rows[0].push_back(absl::StrCat("queue of ", trial.queue_depth));
  for (const auto& trials : sweep) {
    rows.push_back({absl::StrCat(trials[0].workers)});
    for (const auto& [count, depth, steady] : trials) {
      rows.back().push_back(absl::StrFormat("%s %3.0f%%", FormatSeconds(steady.batch_seconds),
                                            100 * steady.input_wait));
      report.json["sweep"].push_back({{"queue_depth", depth},
                                      {"host_workers", count},
                                      {"batch_seconds", steady.batch_seconds},
                                      {"input_wait", steady.input_wait}});
    }
  }
  report.text += "\nModelled time for each batch, and the share of it spent waiting for input:\n";
  report.Table(rows, std::string(rows[0].size(), 'r'));
}

// Of one device's batches.
std::string BatchSizes(const isa::Executable& executable, int64_t without_infeed) {
  std::set<int64_t> sizes;
  for (const isa::Step& step : executable.steps()) {
    if (step.has_infeed())
      sizes.insert(Shape::Tuple(isa::ShapesOf(step.infeed().arrays())).byte_size());
  }
  return sizes.empty() ? absl::StrCat(without_infeed, " bytes, from --batch-bytes")
                       : absl::StrCat(absl::StrJoin(sizes, " or "), " bytes for each device");
}

class OverlapCommand final : public Command {
 public:
  Help help() const override {
    return {"overlap", "Say whether the host would keep up: run it, and only price the device",
            "--model openai-community/gpt2 --data corpus.jsonl --batch 8 --sequence 1024"};
  }

  void AddFlags(Flags& flags) override {
    flags.Value("PROGRAM", "", &options.program,
                "HLO text, - for standard input, or an executable (default: GPT-2's training)");
    training_.AddFlags(flags);
    flags
        .Value("--infeed", "FILE", &options.infeed,
               "For a program: some of its batches, as `run` takes them (default: random)")
        .Needs("PROGRAM");
    flags
        .Value("--host-seconds", "S", &prediction_.host_seconds,
               "Run no host: one worker takes this long over one device's batch")
        .Between(0, 1e6)
        .Excludes("--infeed")
        .Excludes("--data");
    flags
        .Value("--batch-bytes", "N", &prediction_.batch_bytes,
               "For a program with no infeed, which then counts as one step: its batch's size")
        .Between(0, 1e15)
        .Needs("--host-seconds")
        .Needs("PROGRAM");
    flags
        .Value("--steps-per-loop", "N", &prediction_.steps_per_loop,
               "Steps in one call, unless the program fixes them (default: 100 for training, or "
               "else all)")
        .Between(1, 1e9);
    flags
        .Value("--batches", "N", &prediction_.batches,
               "How many to measure (default: 256, or as many as take 3 s)")
        .Between(1, 1e7);
    AddProfileFlags(flags, options);
    AddQueueFlags(flags, options);
    AddCompileFlags(flags, options);
    AddPodFlags(flags, options);
    AddRandomConstants(flags, options);
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(CheckProfileFiles(options, training_.Inputs()));
    if (options.given.contains("--batches")) prediction_.wall_seconds = HUGE_VAL;
    Feeds feeds = FeedsOf(options);
    ASSIGN_OR_RETURN(const Program program,
                     options.program.empty() ? OpenTraining(feeds) : OpenProgram(feeds));
    ASSIGN_OR_RETURN(const InfeedReport infeed, PredictOverlap(program, feeds, prediction_));

    const Chip& chip = program.executable()->chip();
    Report report{.json = {{"chip", chip.name()}}};
    report.Line("host", host_);
    if (prediction_.host_seconds)
      report.Line("batch", BatchSizes(*program.executable(), prediction_.batch_bytes));
    AddAccuracy(chip, report);
    report.json["fits_hbm"] = CheckFitsHbm(*program.executable()).ok();
    if (report.json["fits_hbm"] == false) {
      report.Line("memory", "the chip's HBM could not hold this; it is priced as if it could");
    }
    AddSweep(infeed, report);
    AddInfeed(infeed, report);
    if (options.wants_profile())
      RETURN_IF_ERROR(WriteProfileFiles(options, ToProfile(program, infeed), report));
    report.Print(options.json);
    return absl::OkStatus();
  }

 private:
  profiler::Subject ToProfile(const Program& program, const InfeedReport& infeed) {
    options.resident = true;
    profiler::Subject subject = SubjectOf(options, "overlap", program,
                                          profiler::TimelineBehind(infeed, *program.executable()));
    subject.tokens_per_step = training_.tokens_per_step();
    subject.reader.flags = {"--steps-per-loop"};
    if (options.program.empty()) subject.title = "overlap of " + training_.description();
    subject.notes.push_back(absl::StrCat("The host: ", host_, "."));
    return subject;
  }

  absl::StatusOr<Program> OpenTraining(Feeds& feeds) {
    constexpr int64_t kTrainingStepsPerLoop = 100;
    if (!prediction_.host_seconds && !options.given.contains("--data")) {
      return absl::FailedPreconditionError(  // Bad usage.
          "error: there is no host to measure\nhint: give a PROGRAM, or --data or --host-seconds "
          "for GPT-2's training");
    }
    if (!prediction_.steps_per_loop) prediction_.steps_per_loop = kTrainingStepsPerLoop;
    if (!prediction_.host_seconds) host_ = "the input pipeline, timed on this CPU";
    prediction_.source_feeds_all = false;
    return training_.Open(options, feeds);
  }

  absl::StatusOr<Program> OpenProgram(Feeds& feeds) {
    ASSIGN_OR_RETURN(Program program, LoadProgram(options));
    const bool has_infeed = !InfeedKinds(program).empty();
    if (!has_infeed && !prediction_.host_seconds) {
      return Error(options.program, ": error: the program has no infeed\nhint: to count it as one ",
                   "step of a loop, give --host-seconds and --batch-bytes");
    }
    if (has_infeed && options.given.contains("--batch-bytes")) {
      return Error(options.program, ": error: the program's infeed gives the size of a batch\n",
                   "hint: leave out --batch-bytes");
    }
    if (prediction_.host_seconds) return program;
    ASSIGN_OR_RETURN(feeds, WithInfeed(feeds, program, options.infeed, options.seed));
    host_ = options.infeed.empty()
                ? "makes random batches, timed on this CPU"
                : absl::StrCat("reads ", Printable(options.infeed), ", timed on this CPU");
    return program;
  }

  OverlapTraining training_;
  PredictionOptions prediction_;
  std::string host_ = "as given by --host-seconds";
};

}  // namespace

std::unique_ptr<Command> MakeOverlap() { return std::make_unique<OverlapCommand>(); }

}  // namespace systola::cli
