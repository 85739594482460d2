#pragma once

#include "profiler/json.h"
#include "profiler/kernels.h"

// Each adds the figures of one view to a profile. docs/profiler.md lists their keys.
namespace systola::profiler {

void AddSummary(const Subject& subject, const Kernels& kernels, Json& profile);
// With the roofline, which has a dot for each row.
void AddKernels(const Subject& subject, const Kernels& kernels, Json& profile);
void AddTimelines(const Subject& subject, const Kernels& kernels, Json& profile);
void AddMemory(const Subject& subject, const Kernels& kernels, Json& profile);
void AddHost(const Subject& subject, Json& profile);
void AddPod(const Subject& subject, const Kernels& kernels, Json& profile);

}  // namespace systola::profiler
