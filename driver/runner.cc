#include "driver/runner.h"

#include <algorithm>
#include <utility>

#include "driver/diagnosis.h"
#include "driver/host_memory.h"
#include "driver/reference.h"
#include "runtime/device.h"
#include "runtime/executor.h"
#include "runtime/pod/stacked_pod.h"

namespace systola {
namespace {

// Of a device's own record of each step.
constexpr double kBytesPerStep = 256;

HostPlanner PlannerOf(const RunOptions& options) {
  return options.engine == Engine::kStepped ? PlanSteppedHost : PlanFastHost;
}

// A device that only sends to itself is a pod of one, though its values have no leading axis.
std::shared_ptr<Ranks> RanksFor(const isa::Executable& executable, const RunOptions& options) {
  return isa::RunsOnPod(executable) && options.ranks != nullptr ? options.ranks
                                                                : std::make_shared<Ranks>();
}

// Devices may share their read-only arguments, unless those are entries of one tensor.
int64_t HostBytes(const isa::Executable& executable, const RunOptions& options) {
  const auto each = static_cast<double>(DeviceMemory::HostBytes(executable));
  if (!isa::RunsOnPod(executable)) return static_cast<int64_t>(each);
  const int devices = isa::DeviceCount(executable);
  const int own = RanksFor(executable, options)->OwnDevices(devices).count;
  const auto bytes_of = [&](const auto& arrays) {
    return static_cast<double>(Shape::Tuple(isa::ShapesOf(arrays)).byte_size());
  };
  const double arguments = bytes_of(executable.parameters());
  const double stacked =
      options.per_device ? arguments : devices * (arguments + bytes_of(executable.results()));
  return static_cast<int64_t>(std::min(
      own * (each - arguments + kBytesPerStep * executable.steps_size()) + stacked, 0x1p62));
}

class DeviceRunner final : public Runner {
 public:
  DeviceRunner(const Program& program, const RunOptions& options)
      : time_kernels_(options.time_kernels),
        workers_(options.threads),
        device_(program.executable(), workers_, PlannerOf(options)) {}

  absl::StatusOr<Outcome> Run(std::vector<Tensor> arguments, const Feeds& feeds) override {
    return Execute(device_, std::move(arguments), feeds, time_kernels_);
  }

 private:
  bool time_kernels_;
  Workers workers_;
  Device device_;
};

class PodRunner final : public Runner {
 public:
  PodRunner(const Program& program, const RunOptions& options)
      : time_kernels_(options.time_kernels),
        ranks_(RanksFor(*program.executable(), options)),
        pod_(program.executable(), *ranks_, options.threads, PlannerOf(options)),
        stacked_(pod_, *ranks_),
        machine_(isa::RunsOnPod(pod_.executable()) && !options.per_device
                     ? static_cast<Machine&>(stacked_)
                     : pod_) {}

  absl::StatusOr<Outcome> Run(std::vector<Tensor> arguments, const Feeds& feeds) override {
    return Execute(machine_, std::move(arguments), feeds, time_kernels_);
  }

 private:
  bool time_kernels_;
  std::shared_ptr<Ranks> ranks_;
  Pod pod_;
  StackedPod stacked_;
  Machine& machine_;
};

class ReferenceRunner final : public Runner {
 public:
  ReferenceRunner(Program program, hlo::Module module, bool per_device)
      : program_(std::move(program)), module_(std::move(module)), per_device_(per_device) {}

  absl::StatusOr<Outcome> Run(std::vector<Tensor> arguments, const Feeds& feeds) override {
    Outcome outcome{.timeline = program_.Estimate()};
    int64_t taken = 0;
    Feeds counted = feeds;
    if (feeds.source) {
      counted.source = [&](int64_t index) {
        ++taken;
        return feeds.source(index);
      };
    }
    const double start = WallNow();
    ASSIGN_OR_RETURN(outcome.results, EvaluateProgram(*program_.executable(), module_, arguments,
                                                      counted, per_device_));
    outcome.timeline.wall_seconds = WallNow() - start;
    RETURN_IF_ERROR(CheckAllTaken(*program_.executable(), feeds, taken));
    return outcome;
  }

 private:
  Program program_;
  hlo::Module module_;
  bool per_device_;
};

class ObservedRunner final : public Runner {
 public:
  ObservedRunner(Program program, std::unique_ptr<Runner> runner, const RunOptions& options)
      : program_(std::move(program)), runner_(std::move(runner)), observer_(options.observer) {}

  absl::StatusOr<Outcome> Run(std::vector<Tensor> arguments, const Feeds& feeds) override {
    absl::StatusOr<Outcome> outcome = runner_->Run(std::move(arguments), feeds);
    if (outcome.ok()) observer_(program_, outcome->timeline);
    return outcome;
  }

 private:
  Program program_;
  std::unique_ptr<Runner> runner_;
  decltype(RunOptions::observer) observer_;
};

absl::StatusOr<std::unique_ptr<Runner>> RunnerFor(const Program& program,
                                                  const RunOptions& options) {
  const isa::Executable& executable = *program.executable();
  // The evaluator can run more, and has its own refusals.
  if (options.engine != Engine::kReference && !executable.refusal().empty()) {
    return Error(executable.refusal());
  }
  if (!options.ignore_memory_limit) RETURN_IF_ERROR(CheckFitsHbm(executable));
  RETURN_IF_ERROR(CheckHostMemory(executable.source().file_name(), HostBytes(executable, options)));
  if (options.engine != Engine::kReference) {
    if (executable.has_pod()) return std::make_unique<PodRunner>(program, options);
    return std::make_unique<DeviceRunner>(program, options);
  }
  if (options.per_device && RanksFor(executable, options)->count() > 1) {
    return Error(executable.source().file_name(),
                 ": error: the reference engine cannot share devices among ranks\nhint: run it "
                 "without mpirun");
  }
  ASSIGN_OR_RETURN(hlo::Module module, ReferenceModule(program));
  return std::make_unique<ReferenceRunner>(program, std::move(module), options.per_device);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> Runner::Create(const Program& program,
                                                       const RunOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner, RunnerFor(program, options));
  if (!options.observer) return runner;
  return std::make_unique<ObservedRunner>(program, std::move(runner), options);
}

}  // namespace systola
