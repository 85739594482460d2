#pragma once

#include <memory>
#include <vector>

#include "systolic/arena.h"
#include "systolic/kernels/host_kernel.h"

namespace systola {

// How this CPU computes an executable's values. The clock never sees it.
struct HostPlan {
  // By step. Null for a step that is no kernel, or whose work the kernel before it does.
  std::vector<std::unique_ptr<HostKernel>> kernels;
  Arena arena;
};

// By buffer: whether no step writes it.
std::vector<bool> ReadOnlyBuffers(const isa::Executable& executable);
// Holds each temporary as the executable has it.
Arena PlainArena(const isa::Executable& executable);

// The fast engine's, for the current SIMD target.
HostPlan PlanFastHost(const isa::Executable& executable, int threads);

}  // namespace systola
