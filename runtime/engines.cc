#include "runtime/engines.h"

#include "systolic/stepped/stepped_kernel.h"

namespace systola {

HostPlan PlanSteppedHost(const isa::Executable& executable, int threads) {
  HostPlan plan{.arena = PlainArena(executable)};
  for (const isa::Step& step : executable.steps()) {
    std::unique_ptr<HostKernel>& kernel = plan.kernels.emplace_back();
    if (step.has_loop() || step.has_contraction()) kernel = PlanStepped(step, executable.chip());
    if (step.has_sort()) kernel = PlanSort(step.sort(), {.threads = threads});
  }
  return plan;
}

}  // namespace systola
