#pragma once

#include "profiler/json.h"
#include "profiler/subject.h"

namespace systola::profiler {

// Every figure of every view. Its size is bounded, however long the program and the run.
Json MakeProfile(const Subject& subject);

}  // namespace systola::profiler
