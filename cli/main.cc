#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <new>

#include "base/status.h"
#include "cli/chip_choice.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/pod_choice.h"
#include "systolic/kernels/simd_target.h"

namespace systola::cli {
namespace {

// In the order of --help.
constexpr std::unique_ptr<Command> (*kCommands[])() = {
    MakeRun,       //
    MakeEstimate,  //
    MakeCompile,   //
    MakeCheck,     //
    MakeGenerate,  //
    MakeBench,     //
    MakeTrain,     //
    MakePrepare,   //
    MakeOverlap,   //
    MakeDiff,      //
    MakeChips,     //
};

// The flags whose choices depend on this build and this CPU.
absl::Status ApplyChoices(const Options& options) {
  return options.simd.empty() ? absl::OkStatus() : UseSimdTarget(options.simd);
}

absl::Status CheckNothingIsOverwritten(const Options& options) {
  std::vector<std::string> inputs = options.inputs;
  inputs.insert(inputs.end(), {options.program, options.infeed, options.chip});
  for (const std::string& output : {options.output, options.outfeed}) {
    for (const std::string& input : inputs) {
      std::error_code one_does_not_exist;
      if (!std::filesystem::equivalent(input, output, one_does_not_exist)) continue;
      return Error(output, ": error: writing here would destroy an input of this command\n",
                   "hint: choose another name for the output");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckEveryRankCanRead(const Options& options) {
  if (JobRanks() == nullptr || !options.computes || options.program != "-") return absl::OkStatus();
  return Error(
      "error: under mpirun, only one rank has standard input\nhint: give the program as a file");
}

int Fail(std::string_view message, int exit_status) { return LeaveJob(exit_status, message); }

int Main(int argc, char** argv) {
  // `bazel run` starts a program elsewhere, and says where the user was.
  const char* user_folder = std::getenv("BUILD_WORKING_DIRECTORY");
  if (user_folder != nullptr && chdir(user_folder) != 0) {
    return Fail(absl::StrCat("error: cannot enter ", user_folder), kFailure);
  }
  if (const absl::Status joined = JoinJob(); !joined.ok()) return Fail(joined.message(), kFailure);
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : kCommands) commands.push_back(make());
  const std::variant<Command*, int> parsed = ParseCommandLine(commands, argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return LeaveJob(*exit_status, "");
  Command& command = *std::get<Command*>(parsed);
  for (const absl::Status& usage :
       {ApplyChoices(command.options), CheckNothingIsOverwritten(command.options),
        ChoosePods(command.options).status(), CheckEveryRankCanRead(command.options)}) {
    if (!usage.ok()) return Fail(usage.message(), kBadUsage);
  }
  if (!TakesPart(command.options)) return LeaveJob(0, "");
  if (const absl::Status done = command.Run(); !done.ok()) {
    return LeaveJob(IsBadUsage(done) ? kBadUsage : kFailure, done.message(), absl::IsAborted(done));
  }
  return std::cout.flush() ? LeaveJob(0, "")
                           : Fail("error: cannot write to standard output", kFailure);
}

}  // namespace
}  // namespace systola::cli

int main(int argc, char** argv) {
  using systola::cli::Fail, systola::cli::kFailure;
  try {
    return systola::cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    return Fail("error: out of memory\nhint: `systola estimate` allocates no tensors", kFailure);
  } catch (const std::exception& failure) {
    return Fail(absl::StrCat("error: ", failure.what()), kFailure);
  }
}
