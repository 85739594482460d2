#pragma once

#include "systolic/host/host_plan.h"

namespace systola {

// An engine is a way to make a host plan: PlanFastHost, or the one below.
using HostPlanner = HostPlan (*)(const isa::Executable&, int threads);

// Follows the chip's plan. A sort has none, and runs as on the fast engine.
HostPlan PlanSteppedHost(const isa::Executable& executable, int threads);

}  // namespace systola
