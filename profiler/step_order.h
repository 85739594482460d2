#pragma once

#include <vector>

#include "runtime/timeline.h"

// The course of a run, from how often each of its steps ran.
namespace systola::profiler {

// By step: the mean trips of a WHILE, and 0 for any other.
std::vector<double> TripsOf(const isa::Executable& executable, const Timeline& timeline);

// The first kMaxStepSpans, as the timeline has them or else with each loop making its mean trips.
std::vector<StepSpan> StepOrder(const isa::Executable& executable, const Timeline& timeline);

// The steps that take the batches of a feed which was only predicted.
Timeline TimelineBehind(const InfeedReport& feed, const isa::Executable& executable);

}  // namespace systola::profiler
