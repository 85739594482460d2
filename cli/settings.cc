#include "cli/settings.h"

#include <iostream>
#include <utility>

#include "cli/job.h"
#include "cli/pod_choice.h"
#include "driver/gradient.h"

namespace systola::cli {

CompileOptions CompileOptionsOf(const Options& options) {
  CompileOptions compile{.dump_folder = options.dump};
  if (options.precision == "default") compile.precision = hlo::Precision::kDefault;
  if (options.precision == "high") compile.precision = hlo::Precision::kHigh;
  if (options.precision == "highest") compile.precision = hlo::Precision::kHighest;
  if (options.random_constants) compile.random_constants = options.seed;
  // The command line was checked before the command began.
  if (const auto pods = ChoosePods(options); pods.ok() && !pods->empty())
    compile.pod = pods->front();
  return compile;
}

RunOptions RunOptionsOf(const Options& options) {
  Engine engine = Engine::kFast;
  if (options.engine == "stepped") engine = Engine::kStepped;
  if (options.engine == "reference") engine = Engine::kReference;
  return {.engine = engine,
          .threads = options.threads > 0 ? options.threads : DefaultThreads(),
          .time_kernels = options.kernels > 0 || options.wants_profile(),
          .ignore_memory_limit = options.ignore_memory_limit,
          .ranks = JobRanks()};
}

models::SessionOptions SessionOptionsOf(const Options& options, const Chip& chip) {
  models::SessionOptions session{CompileOptionsOf(options), RunOptionsOf(options)};
  session.compile.chip = chip;
  return session;
}

Feeds FeedsOf(const Options& options) {
  return {.queue_depth = options.queue_depth,
          .host_workers = options.host_workers,
          .prefill_queue = options.prefill_queue};
}

absl::StatusOr<ProgramChoice> ChooseProgram(const Options& options) {
  ASSIGN_OR_RETURN(const ChipChoice chips, ChipChoice::Read(options));
  ProgramChoice choice;
  ASSIGN_OR_RETURN(choice.stored, ReadProgramFile(options.program));
  if (options.grad || options.given.contains("--grad-of")) {
    ASSIGN_OR_RETURN(choice.stored, WithGradients(std::move(choice.stored), options.grad_of));
  }
  ASSIGN_OR_RETURN(choice.chips, chips.Chips(choice.stored.chip()));
  ASSIGN_OR_RETURN(const std::vector<PodOptions> pods, ChoosePods(options));
  if (pods.size() * choice.chips.size() > kMaxSweep) {
    return BadUsage("error: the sweep has more than ", kMaxSweep,
                    " combinations\nhint: split it over several commands");
  }
  for (const PodOptions& pod : pods) {
    for (const ChosenChip& chosen : choice.chips)
      RETURN_IF_ERROR(WholePod(pod, chosen.chip).status());
  }
  return choice;
}

void PrintNotices(const isa::Executable& executable) {
  for (const std::string& notice : executable.notices()) std::cerr << notice << '\n';
}

absl::StatusOr<Program> LoadProgram(ProgramChoice choice, const Options& options) {
  CompileOptions compile = CompileOptionsOf(options);
  compile.chip = choice.chips[0].chip;
  ASSIGN_OR_RETURN(Program program, Program::Load(std::move(choice.stored), compile));
  PrintNotices(*program.executable());
  return program;
}

absl::StatusOr<Program> LoadProgram(const Options& options) {
  ASSIGN_OR_RETURN(ProgramChoice choice, ChooseProgram(options));
  return LoadProgram(std::move(choice), options);
}

}  // namespace systola::cli
