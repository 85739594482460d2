#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "infeed/overlap.h"
#include "systolic/cost.h"

namespace systola {

struct StepTotals {
  Cost each;  // On the device's clock.
  double runs = 0;
  double wall_seconds = 0;  // Over all its runs, if kernels were timed.
  // Of a collective: when it is on the links, counted from the start of this step.
  double link_start = 0;
  double link_end = 0;
};

// One run of a collective, on the device's clock.
struct CollectiveSpan {
  int step = 0;
  double start = 0;
  double end = 0;
};
inline constexpr int kMaxCollectiveSpans = 10'000;

// One run of a step, as WallNow tells it. Only a kernel that ran by itself has a time.
struct StepSpan {
  static constexpr int kCall = -1;  // In place of a step: the program starts.

  int step = 0;
  Interval wall;
};
inline constexpr int kMaxStepSpans = 20'000;

// What happened in a run, or would in one, on both clocks. Of a pod, it shows the slowest device.
struct Timeline {
  std::vector<StepTotals> steps;
  Cost overhead;  // Of the program as a whole.
  // What the modelled chip takes, with the host left out.
  Cost device;
  // What the emulator took here; 0 in an estimate.
  double wall_seconds = 0;
  std::optional<InfeedReport> infeed;
  // In an estimate: the WHILE steps whose trips are not known, and what each was counted as.
  std::vector<int> assumed_loops;
  int64_t assumed_trips = 1;
  // The first kMaxCollectiveSpans. An estimate has only the first trip of each loop.
  std::vector<CollectiveSpan> collectives;
  // If kernels were timed: the first kMaxStepSpans, of a pod's first device.
  std::vector<StepSpan> step_spans;
  double wall_start = 0;  // As WallNow tells it.
  double calls = 1;       // Of the program. All else is the sum over them.
};

// Every step priced, and none run yet.
Timeline EmptyTimeline(const isa::Executable& executable);
// Sets `device` from the steps' runs.
void SumDeviceCost(Timeline& timeline);
// Adds a later call of the same program, but for its infeed and its collectives' spans. `total` may
// have no steps yet.
void AddCall(Timeline& total, const Timeline& call);

// From shapes alone. A conditional counts as its costliest branch, and a loop whose trips are not
// known as `assumed_trips` of them.
Timeline Estimate(const isa::Executable& executable, int64_t assumed_trips = 1);

}  // namespace systola
