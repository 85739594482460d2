#include "profiler/step_order.h"

#include <algorithm>
#include <cmath>

namespace systola::profiler {
namespace {

using isa::Control;

bool Is(const isa::Step& step, Control::Kind kind) {
  return step.has_control() && step.control().kind() == kind;
}

struct Loop {
  int begin = 0;
  int test = 0;
  int end = 0;
  int parent = -1;
  double body_runs = -1;  // Of the steps that are directly in its body, if there are any.
  bool feeds = false;
};

// Outer loops come before inner ones.
std::vector<Loop> LoopsOf(const isa::Executable& executable, const Timeline& timeline) {
  std::vector<Loop> loops;
  int open = -1;
  for (int s = 0; s < executable.steps_size(); ++s) {
    const isa::Step& step = executable.steps(s);
    if (Is(step, Control::WHILE)) {
      loops.push_back({.begin = s, .parent = open});
      open = static_cast<int>(loops.size()) - 1;
    }
    if (open < 0) continue;
    Loop& loop = loops[open];
    loop.feeds = loop.feeds || step.has_infeed() || step.has_outfeed();
    if (Is(step, Control::TEST)) loop.test = s;
    if (!step.has_control() && loop.test > 0)
      loop.body_runs = std::max(loop.body_runs, timeline.steps[s].runs);
    if (!Is(step, Control::REPEAT)) continue;
    loop.end = s;
    open = loop.parent;
    if (open >= 0 && loop.feeds) loops[open].feeds = true;
  }
  return loops;
}

}  // namespace

std::vector<double> TripsOf(const isa::Executable& executable, const Timeline& timeline) {
  std::vector<double> trips(executable.steps_size());
  std::vector<Loop> loops = LoopsOf(executable, timeline);
  for (Loop& loop : loops) {
    const double outer = loop.parent < 0 ? timeline.calls : loops[loop.parent].body_runs;
    if (loop.body_runs < 0) loop.body_runs = outer;
    trips[loop.begin] = outer > 0 ? loop.body_runs / outer : 0;
  }
  return trips;
}

std::vector<StepSpan> StepOrder(const isa::Executable& executable, const Timeline& timeline) {
  if (!timeline.step_spans.empty()) return timeline.step_spans;
  const std::vector<double> trips = TripsOf(executable, timeline);
  std::vector<int> partner(executable.steps_size());
  for (const Loop& loop : LoopsOf(executable, timeline)) {
    partner[loop.test] = loop.end;
    partner[loop.end] = loop.begin;
  }
  std::vector<double> runs_left;
  for (const StepTotals& step : timeline.steps) runs_left.push_back(step.runs);
  std::vector<StepSpan> order;
  std::vector<double> trips_left;
  // A long loop may be mostly steps that never run.
  int64_t visits_left = int64_t{256} * kMaxStepSpans;
  const auto has_room = [&] { return std::ssize(order) < kMaxStepSpans && --visits_left > 0; };
  for (int call = 0; call < timeline.calls && has_room(); ++call) {
    order.push_back({StepSpan::kCall});
    for (int s = 0; s < executable.steps_size() && has_room(); ++s) {
      const isa::Step& step = executable.steps(s);
      if (Is(step, Control::WHILE)) {
        trips_left.push_back(std::round(trips[s]));
      } else if (Is(step, Control::TEST) && trips_left.back()-- <= 0) {
        trips_left.pop_back();
        s = partner[s];
      } else if (Is(step, Control::REPEAT)) {
        s = partner[s];
      } else if (!step.has_control() && runs_left[s]-- > 0) {
        order.push_back({s});
      }
    }
  }
  return order;
}

Timeline TimelineBehind(const InfeedReport& feed, const isa::Executable& executable) {
  isa::Executable counted = executable;
  for (const Loop& loop : LoopsOf(executable, EmptyTimeline(executable))) {
    Control& control = *counted.mutable_steps(loop.begin)->mutable_control();
    if (loop.feeds && !control.has_trip_count())
      control.set_trip_count(CeilDiv(feed.batches, feed.calls));
  }
  Timeline timeline = Estimate(counted);
  double batches_per_call = 0;
  for (int s = 0; s < executable.steps_size(); ++s) {
    if (!executable.steps(s).infeed().arrays().empty()) batches_per_call += timeline.steps[s].runs;
  }
  timeline.calls = static_cast<double>(feed.batches) / std::max(batches_per_call, 1.0);
  for (StepTotals& step : timeline.steps) step.runs *= timeline.calls;
  SumDeviceCost(timeline);
  timeline.infeed = feed;
  return timeline;
}

}  // namespace systola::profiler
