#pragma once

#include <memory>

#include "systolic/executable.pb.h"
#include "systolic/kernels/host_kernel.h"

namespace systola {

// For a loop whose writes may collide, and that adds to or replaces elements of 32 or 64 bits; null
// for any other. It finds many updates and their places at once, and only applies them in turn.
std::unique_ptr<HostKernel> PlanScatter(const isa::Loop& loop);

}  // namespace systola
