#include "runtime/timeline.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "systolic/network/link_cost.h"

namespace systola {
namespace {

using isa::Control;

// Runs collectives beside the other steps. As none is under way at a control step, each waits
// equally long every time that it runs.
void PriceCollectives(const isa::Executable& executable, Timeline& timeline) {
  Network network(executable);
  std::array<double, Directions().size()> free_at = {};
  std::map<int, double> ends;  // By id.
  double now = 0;
  double last_end = 0;
  for (int s = 0; s < executable.steps_size(); ++s) {
    const isa::Step& step = executable.steps(s);
    StepTotals& totals = timeline.steps[s];
    if (step.has_await()) {
      totals.each.seconds = totals.each.exposed_link_seconds =
          std::max(ends[step.await().id()] - now, 0.0);
    } else if (step.has_collective() && isa::UsesLinks(step.collective())) {
      const LinkCost cost = network.CostOf(step.collective());
      double start = now;
      for (size_t way = 0; way < free_at.size(); ++way) {
        if (cost.directions[way]) start = std::max(start, free_at[way]);
      }
      for (size_t way = 0; way < free_at.size(); ++way) {
        if (cost.directions[way]) free_at[way] = start + cost.busy_seconds;
      }
      const double end = ends[step.collective().id()] = start + cost.seconds;
      totals.each = {.hbm_seconds = cost.hbm_seconds,
                     .hbm_bytes = cost.hbm_bytes,
                     .link_seconds = std::max(end - std::max(start, last_end), 0.0),
                     .link_bytes = cost.bytes};
      totals.link_start = start - now;
      totals.link_end = end - now;
      last_end = std::max(last_end, end);
    }
    now += totals.each.seconds;
  }
}

// Follows the first trip of each loop, and then skips the time that its other trips take.
void ListCollectives(const isa::Executable& executable, Timeline& timeline) {
  struct OpenLoop {
    double start;
    double runs;
    double spent_before;
  };
  std::vector<OpenLoop> loops;
  double now = timeline.overhead.seconds;
  double spent = 0;  // By all runs of the steps so far.
  double runs = 1;   // Of the code outside the next loop.
  for (int s = 0; s < executable.steps_size(); ++s) {
    const isa::Step& step = executable.steps(s);
    const StepTotals& totals = timeline.steps[s];
    if (step.has_control() && step.control().kind() == Control::WHILE)
      loops.push_back({now, runs, spent});
    if (step.has_control() && step.control().kind() == Control::REPEAT) {
      const OpenLoop& loop = loops.back();
      now = loop.start + (loop.runs > 0 ? (spent - loop.spent_before) / loop.runs : 0);
      loops.pop_back();
    }
    if (totals.runs == 0) continue;
    runs = totals.runs;
    if (totals.link_end > 0 && std::ssize(timeline.collectives) < kMaxCollectiveSpans) {
      timeline.collectives.push_back({s, now + totals.link_start, now + totals.link_end});
    }
    now += totals.each.seconds;
    spent += totals.runs * totals.each.seconds;
  }
}

// Gives each step its number of runs, following the nesting of loops and conditionals.
class RunCounter {
 public:
  explicit RunCounter(Timeline& timeline) : timeline_(timeline) {}

  void Visit(int s, const isa::Step& step) {
    if (step.has_control()) Enter(s, step.control());
    timeline_.steps[s].runs = runs_;
    seconds_ += runs_ * timeline_.steps[s].each.seconds;
  }

 private:
  struct Branch {
    int begin = 0;
    int end = 0;
    double seconds = -1;
  };

  struct Open {
    double outer_runs;
    double trips = 1;
    double seconds_before = 0;
    Branch current;
    Branch costliest;
  };

  // Keeps deep nests of long loops finite.
  static double Times(double a, double b) { return std::min(a * b, 1e100); }

  void Enter(int s, const Control& control) {
    switch (control.kind()) {
      case Control::WHILE:
        if (!control.has_trip_count()) timeline_.assumed_loops.push_back(s);
        open_.push_back(
            {runs_, static_cast<double>(control.has_trip_count() ? control.trip_count()
                                                                 : timeline_.assumed_trips)});
        runs_ = Times(runs_, open_.back().trips + 1);
        return;
      case Control::TEST:
        runs_ = Times(open_.back().outer_runs, open_.back().trips);
        return;
      case Control::SWITCH:
        open_.push_back({.outer_runs = runs_, .seconds_before = seconds_, .current = {s}});
        return;
      case Control::CASE:
        return CloseBranch(s);
      case Control::END:
        CloseBranch(s);
        seconds_ += open_.back().costliest.seconds;
        [[fallthrough]];
      default:
        runs_ = open_.back().outer_runs;
        open_.pop_back();
    }
  }

  void CloseBranch(int s) {
    Open& open = open_.back();
    Branch closed{open.current.begin, s, seconds_ - open.seconds_before};
    if (closed.seconds > open.costliest.seconds) std::swap(closed, open.costliest);
    for (int i = closed.begin; i < closed.end; ++i) timeline_.steps[i].runs = 0;
    seconds_ = open.seconds_before;
    open.current = {s};
  }

  Timeline& timeline_;
  std::vector<Open> open_;
  double runs_ = 1;
  double seconds_ = 0;
};

}  // namespace

Timeline EmptyTimeline(const isa::Executable& executable) {
  Timeline timeline{.overhead = ProgramCost(executable.chip())};
  for (const isa::Step& step : executable.steps())
    timeline.steps.push_back({CostOf(step, executable)});
  if (executable.has_pod()) PriceCollectives(executable, timeline);
  return timeline;
}

void SumDeviceCost(Timeline& timeline) {
  timeline.device = {};
  timeline.device.Add(timeline.overhead, timeline.calls);
  for (const StepTotals& step : timeline.steps) timeline.device.Add(step.each, step.runs);
}

void AddCall(Timeline& total, const Timeline& call) {
  if (total.steps.empty()) {
    total = call;
    return;
  }
  for (size_t s = 0; s < call.steps.size(); ++s) {
    total.steps[s].runs += call.steps[s].runs;
    total.steps[s].wall_seconds += call.steps[s].wall_seconds;
  }
  total.device.Add(call.device, 1);
  total.wall_seconds += call.wall_seconds;
  total.calls += call.calls;
  const size_t kept = std::min(call.step_spans.size(), kMaxStepSpans - total.step_spans.size());
  std::copy_n(call.step_spans.begin(), kept, std::back_inserter(total.step_spans));
}

Timeline Estimate(const isa::Executable& executable, int64_t assumed_trips) {
  Timeline timeline = EmptyTimeline(executable);
  timeline.assumed_trips = assumed_trips;
  RunCounter counter(timeline);
  for (int s = 0; s < executable.steps_size(); ++s) counter.Visit(s, executable.steps(s));
  SumDeviceCost(timeline);
  if (executable.has_pod()) ListCollectives(executable, timeline);
  return timeline;
}

}  // namespace systola
