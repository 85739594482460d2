#pragma once

#include <memory>

#include "systolic/executable.pb.h"
#include "systolic/kernels/host_kernel.h"

namespace systola {

// For a loop that uses its reductions' results along long rows which run across memory, as a batch
// norm's do; null for any other. Rather than gather each row, it goes through memory in order once
// for each round of reductions, and once more to write.
std::unique_ptr<HostKernel> PlanColumnPasses(const isa::Loop& loop, const HostPlanning& planning);

}  // namespace systola
