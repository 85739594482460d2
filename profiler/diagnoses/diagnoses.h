#pragma once

#include "profiler/json.h"
#include "profiler/kernels.h"

namespace systola::profiler {

// Adds `diagnoses`, the largest saving first, and `checks`: all that was looked for.
void AddDiagnoses(const Subject& subject, const Kernels& kernels, Json& profile);

}  // namespace systola::profiler
