#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "driver/program.h"
#include "runtime/executor.h"
#include "runtime/pod/ranks.h"

namespace systola {

enum class Engine : uint8_t {
  kFast,
  kReference,  // The scalar evaluator: the same bits, slowly. Its device time is an estimate.
  kStepped,    // Follows the chip's plan, one clock edge at a time, and counts the arrays' steps.
};

struct RunOptions {
  Engine engine = Engine::kFast;
  int threads = 0;                   // 0 means one for each core.
  bool time_kernels = false;         // Fills in the timeline's wall time for each step.
  bool ignore_memory_limit = false;  // Runs a program that the chip's HBM could not hold.

  // The processes that share a pod's devices, each of which must make the same calls. Null for this
  // process alone.
  std::shared_ptr<Ranks> ranks;
  // For a pod. Run then takes all the arguments of this process's first device, then those of its
  // second and so on, with no leading axis, and gives the results likewise. Nothing is copied or
  // sent to another rank: devices may share a tensor, and donated ones stay in place from call to
  // call. The leading axis of infeed and outfeed has an entry for each of this process's devices.
  bool per_device = false;

  // Internal. Sees each run that succeeds.
  std::function<void(const Program&, const Timeline&)> observer;
};

// A program made ready to run on this machine, as often as wanted, one run at a time.
class Runner {
 public:
  // Fails if the program can only be estimated, or needs more memory than the chip or this
  // machine has.
  static absl::StatusOr<std::unique_ptr<Runner>> Create(const Program& program,
                                                        const RunOptions& options = {});
  virtual ~Runner() = default;

  // Weights are packed on their first use, and stay so with their tensors. To have a donated
  // argument updated in place, move it in.
  virtual absl::StatusOr<Outcome> Run(std::vector<Tensor> arguments, const Feeds& feeds = {}) = 0;
};

}  // namespace systola
