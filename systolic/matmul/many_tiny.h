#pragma once

#include <memory>

#include "systolic/kernels/host_kernel.h"

// A large batch of one-pass contractions that are each far smaller than a register tile, as `vmap`
// makes them. Each lane of a vector takes one of the batch.
namespace systola {

// Of a contraction that runs on the array.
bool IsManyTiny(const isa::Contraction& contraction);
std::unique_ptr<HostKernel> PlanManyTiny(const isa::Contraction& contraction);

}  // namespace systola
