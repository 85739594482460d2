#pragma once

#include "profiler/json.h"
#include "profiler/saved.h"

namespace systola::profiler {

// What got slower or faster in a step, the largest change first. Kernels are matched by their name
// and category, so that one whose shape has changed is still compared with itself.
Json Compare(const SavedProfile& before, const SavedProfile& after);

}  // namespace systola::profiler
