#include "tests/random/check.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "compiler/pipeline.h"
#include "driver/executable_file.h"
#include "driver/runner.h"
#include "hlo/evaluator/evaluator.h"
#include "hlo/text/printer.h"
#include "systolic/kernels/simd_target.h"
#include "systolic/listing.h"
#include "tensor/random.h"
#include "tensor/testing.h"
#include "tests/random/generator/generator.h"

namespace systola::random {
namespace {

constexpr uint64_t kSeedsPerProgram = 1000;

using Tensors = std::vector<Tensor>;
using MakeInput = Tensor (*)(const Shape&, uint64_t seed);

// One set of inputs, and what the evaluator makes of them.
struct Trial {
  MakeInput make_input;
  uint64_t seed;
  Tensors arguments;
  std::vector<Tensors> infeed;
  Tensors outputs;  // What was sent out, then the results.
};
using Trials = std::array<Trial, 2>;

absl::Status In(std::string_view stage, const absl::Status& status) {
  return status.ok() ? status : Error(stage, ": ", status.message());
}

absl::Status Same(std::string_view what, const Tensors& actual, const Tensors& expected) {
  const testing::AssertionResult same = SameBits(actual, expected);
  return same ? absl::OkStatus() : Error(what, ", ", same.message());
}

void Append(const Tensors& more, Tensors& all) { all.insert(all.end(), more.begin(), more.end()); }

Tensor OrdinaryTensor(const Shape& shape, uint64_t seed) {
  if (shape.type == ElementType::kPred) return RandomTensor(shape, seed, 0, 2);
  return RandomTensor(shape, seed, -2, IsInteger(shape.type) ? 9 : 2);
}

void Overwrite(Tensors& tensors, const Tensors& values) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    std::copy_n(values[i].data(), values[i].bytes().size(), tensors[i].mutable_data());
  }
}

Tensors DeepCopy(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor.mutable_data();
  return tensors;
}

absl::StatusOr<Trial> Evaluated(const hlo::Module& module, MakeInput make_input, uint64_t seed) {
  Trial trial{make_input, seed};
  const auto inputs_for = [&](const hlo::Instruction& instruction) {
    Tensors inputs;
    for (const Shape& leaf : Leaves(instruction.shape)) inputs.push_back(make_input(leaf, ++seed));
    return inputs;
  };
  for (const hlo::Instruction* parameter : module.entry->Parameters()) {
    Append(inputs_for(*parameter), trial.arguments);
  }
  hlo::EvaluatorHooks hooks;
  hooks.infeed = [&](const hlo::Instruction& op) {
    return trial.infeed.emplace_back(inputs_for(op));
  };
  hooks.outfeed = [&](const hlo::Instruction&, const Tensors& batch) {
    Append(batch, trial.outputs);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Tensors results, hlo::Evaluate(module, trial.arguments, hooks));
  Append(results, trial.outputs);
  return trial;
}

absl::Status Reevaluate(const hlo::Module& module, bool exact, Trials& trials) {
  for (Trial& trial : trials) {
    ASSIGN_OR_RETURN(Trial again, Evaluated(module, trial.make_input, trial.seed));
    if (exact) RETURN_IF_ERROR(Same("evaluated", again.outputs, trial.outputs));
    trial = std::move(again);
  }
  return absl::OkStatus();
}

absl::Status CheckText(const hlo::Module& module, Trials& trials) {
  const std::string text = hlo::Print(module);
  ASSIGN_OR_RETURN(const hlo::Module parsed, ReadModuleText(text, "printed.hlo"));
  if (hlo::Print(parsed) != text) return Error("it prints differently once it has been parsed");
  return Reevaluate(parsed, /*exact=*/true, trials);
}

absl::Status CheckPasses(hlo::Module module, Trials& trials) {
  return compiler::RunPasses(compiler::Pipeline(), module, [&](const compiler::Pass& pass) {
    return In(pass.name, Reevaluate(module, pass.exact, trials));
  });
}

absl::Status CheckEncoding(const isa::Executable& executable) {
  ASSIGN_OR_RETURN(const std::string bytes, EncodeExecutable(executable));
  ASSIGN_OR_RETURN(const isa::Executable decoded, DecodeExecutable(bytes, "encoded.exe"));
  const bool same = decoded.SerializeAsString() == executable.SerializeAsString() &&
                    isa::Listing(decoded) == isa::Listing(executable);
  return same ? absl::OkStatus() : Error("it differs once it has been decoded");
}

absl::StatusOr<Tensors> OutputsOf(Runner& runner, Tensors arguments, const Trial& trial) {
  Tensors outputs;
  Feeds feeds;
  if (!trial.infeed.empty()) {
    feeds.source = [&](int64_t i) {
      return i < std::ssize(trial.infeed) ? std::optional(trial.infeed[i]) : std::nullopt;
    };
  }
  feeds.sink = [&](const Tensors& batch) {
    Append(batch, outputs);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Outcome outcome, runner.Run(std::move(arguments), feeds));
  Append(outcome.results, outputs);
  return outputs;
}

// The first run's arguments are shared by all runners, and so are the weights packed from them.
absl::Status CheckRuns(const Program& program, int threads, const Trials& trials) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Runner> runner,
                   Runner::Create(program, {.threads = threads}));
  const auto& [awkward, ordinary] = trials;
  ASSIGN_OR_RETURN(Tensors first, OutputsOf(*runner, awkward.arguments, awkward));
  RETURN_IF_ERROR(Same("on awkward inputs", first, awkward.outputs));

  Tensors own = DeepCopy(ordinary.arguments);
  ASSIGN_OR_RETURN(Tensors second, OutputsOf(*runner, own, ordinary));
  RETURN_IF_ERROR(Same("on ordinary inputs", second, ordinary.outputs));
  RETURN_IF_ERROR(Same("among the arguments", own, ordinary.arguments));
  RETURN_IF_ERROR(Same("among the results of the run before", first, awkward.outputs));
  ASSIGN_OR_RETURN(const Tensors again, OutputsOf(*runner, awkward.arguments, awkward));
  RETURN_IF_ERROR(Same("on the first arguments again", again, awkward.outputs));

  // Now results can be reused, donations need no copy, and packed weights are out of date.
  second.clear();
  Overwrite(own, awkward.arguments);
  ASSIGN_OR_RETURN(const Tensors third, OutputsOf(*runner, std::move(own), awkward));
  return Same("on arguments rewritten in place", third, awkward.outputs);
}

absl::Status CheckEngine(const Program& program, const Trials& trials) {
  const absl::Cleanup restore = [] { UseSimdTarget("").IgnoreError(); };
  for (const std::string& target : SimdTargetsWithFma()) {
    RETURN_IF_ERROR(UseSimdTarget(target));
    // Blocks and tiles depend on the count, even where there are fewer cores.
    for (int threads : {1, std::array{2, 3, 2, 16}[trials[0].seed / kSeedsPerProgram % 4]}) {
      RETURN_IF_ERROR(
          In(absl::StrCat(target, ", threads=", threads), CheckRuns(program, threads, trials)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckProgram(const hlo::Module& module, uint64_t input_seed) {
  const uint64_t seed = input_seed * kSeedsPerProgram;
  Trials trials = {{{AwkwardTensor, seed}, {OrdinaryTensor, seed}}};
  RETURN_IF_ERROR(In("evaluator", Reevaluate(module, /*exact=*/false, trials)));
  RETURN_IF_ERROR(In("text", CheckText(module, trials)));
  RETURN_IF_ERROR(In("passes", CheckPasses(module.Clone(), trials)));
  const absl::StatusOr<Program> program = Program::Compile(module.Clone());
  RETURN_IF_ERROR(In("compiler", program.status()));
  RETURN_IF_ERROR(In("encoding", CheckEncoding(*program->executable())));
  return In("engine", CheckEngine(*program, trials));
}

absl::Status CheckSeed(uint64_t seed) {
  const absl::StatusOr<hlo::Module> module = GenerateProgram(seed);
  RETURN_IF_ERROR(In("generator", module.status()));
  return CheckProgram(*module, seed);
}

}  // namespace systola::random
