#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "driver/diagnosis.h"
#include "profiler/scopes.h"
#include "profiler/step_order.h"
#include "profiler/tracks.h"
#include "profiler/views.h"

namespace systola::profiler {
namespace {

constexpr int kScopeLevels = 2;
constexpr int kMostLanes = 8;
constexpr int64_t kStepsInFocus = 2;

using ScopeLabels = std::array<std::string, kScopeLevels>;

// By step. A scope that holds nearly all the time tells nothing apart, and is passed over.
std::vector<ScopeLabels> LabelsOf(const Subject& subject, const Kernels& kernels) {
  constexpr double kNearlyAll = 0.9;
  std::vector<std::vector<std::string>> paths;
  std::map<std::pair<size_t, std::string>, double> seconds;  // By depth and name.
  for (const Kernel& kernel : kernels.all) {
    const auto& path =
        paths.emplace_back(ScopesOf(ChiefOf(subject.executable().steps(kernel.step)).op_name()));
    for (size_t depth = 0; depth < path.size(); ++depth)
      seconds[{depth, path[depth]}] += kernel.device_seconds();
  }
  std::vector<ScopeLabels> labels(kernels.owners.size());
  for (size_t k = 0; k < paths.size(); ++k) {
    int level = 0;
    for (size_t depth = 0; depth < paths[k].size() && level < kScopeLevels; ++depth) {
      if (seconds[{depth, paths[k][depth]}] > kNearlyAll * subject.timeline.device.seconds)
        continue;
      labels[kernels.all[k].step][level++] = paths[k][depth];
    }
  }
  return labels;
}

// Puts the device's own time, which leaves the host out, among the waits of a feed.
class Stalls {
 public:
  explicit Stalls(const std::optional<InfeedReport>& feed) : is_fed_(feed.has_value()) {
    if (!feed) return;
    for (const FeedSpan& span : feed->device_history.spans) {
      if (span.kind == FeedSpan::Kind::kCompute) computing_.push_back(span.time);
    }
  }

  // For times that never go back. None past the end of what the feed has kept.
  std::optional<double> Before(double own_seconds) {
    if (!is_fed_) return 0;
    for (; next_ < computing_.size(); ++next_) {
      if (own_seconds <= passed_ + computing_[next_].length())
        return computing_[next_].start - passed_;
      passed_ += computing_[next_].length();
    }
    return std::nullopt;
  }

 private:
  bool is_fed_;
  std::vector<Interval> computing_;
  size_t next_ = 0;
  double passed_ = 0;
};

// The tracks of one clock.
class Chart {
 public:
  Chart(const Kernels& kernels, const std::vector<ScopeLabels>& labels)
      : kernels_(kernels), labels_(labels) {
    for (const std::string_view link : kLinkNames)
      links_.emplace_back("Pod", absl::StrCat("Links: ", link), "link", 1);
  }

  void AddKernel(int step, Interval time) {
    if (time.length() <= 0) return;
    running_.AddKernel(time, kernels_.rows[step]);
    const ScopeLabels& labels = labels_[kernels_.owners[step]];
    for (int level = 0; level < kScopeLevels; ++level) {
      if (!labels[level].empty()) scopes_[level].Continue(time, end_, labels[level], "scope");
    }
    end_ = time.end;
  }

  // The clock says for how long each unit is busy, and not just when.
  void AddUnits(int step, const StepTotals& totals, Interval time, const Chip& chip) {
    const Cost& cost = totals.each;
    const int id = kernels_.rows[step];
    for (size_t link = 0; link < links_.size(); ++link) {
      if (cost.link_bytes[link] > 0)
        links_[link].AddKernel({time.start + totals.link_start, time.start + totals.link_end}, id);
    }
    const double start = time.start + LaunchSeconds(cost, chip);
    const auto from_start = [&](double seconds) {
      return Interval{start, std::min(start + seconds, time.end)};
    };
    const double vector = std::max(cost.vector_seconds, cost.cross_lane_seconds);
    dma_.AddKernel(from_start(cost.hbm_seconds), id);
    mxu_.AddKernel(from_start(cost.array_seconds), id);
    vector_.AddKernel({std::max(time.end - vector, start), time.end}, id);
  }

  void AddFeed(const FeedHistory& history, bool is_modelled) {
    for (const FeedSpan& span : history.spans) AddFeedSpan(span, is_modelled);
    queue_ = history.queue;
  }

  // `is_whole` is false if the run goes on after the last kernel that was added.
  Json Finish(double total_seconds, bool is_whole) {
    double end = is_whole ? std::max(total_seconds, end_) : end_;
    if (fed_until_ > 0 && fed_until_ < 0.99 * total_seconds) end = std::min(end, fed_until_);
    Json tracks = Json::array();
    steps_.AppendTo(tracks, end);
    for (auto& [worker, track] : workers_) track.AppendTo(tracks, end);
    for (Track* track :
         {&pcie_, &state_, &scopes_[0], &scopes_[1], &running_, &dma_, &mxu_, &vector_})
      track->AppendTo(tracks, end);
    for (Track& track : links_) track.AppendTo(tracks, end);
    std::vector<int64_t> queue;  // The time and the depth of each sample.
    std::ranges::stable_sort(queue_, {}, &QueueSample::seconds);
    for (const QueueSample& sample : queue_) {
      if (sample.seconds <= end)
        queue.insert(queue.end(), {Nanoseconds(sample.seconds), sample.batches});
    }
    Json chart = {{"total_seconds", total_seconds},
                  {"end", Nanoseconds(end)},
                  {"focus", Nanoseconds(focus_ > 0 ? std::min(focus_, end) : end)},
                  {"is_whole", end >= 0.99 * total_seconds}};
    chart["queue"] = queue;
    chart["tracks"] = std::move(tracks);
    return chart;
  }

 private:
  void AddFeedSpan(const FeedSpan& span, bool is_modelled) {
    using enum FeedSpan::Kind;
    if (span.kind != kHost && span.kind != kTransfer) fed_until_ = span.time.end;
    switch (span.kind) {
      case kHost: {
        const std::string name = is_modelled ? "Workers" : absl::StrCat("Worker ", span.worker);
        return workers_.try_emplace(span.worker, "Host", name, "host", kMostLanes)
            .first->second.AddLabel(span.time, std::string(Info(span.stage).doing), "host");
      }
      case kTransfer:
        return pcie_.AddLabel(span.time, absl::StrCat("batch ", span.batch + 1), "pcie");
      case kCompute:
        if (span.batch < kStepsInFocus) focus_ = span.time.end;
        return steps_.Continue({std::exchange(step_end_, span.time.end), span.time.end}, 0,
                               absl::StrCat("step ", span.batch + 1), "scope");
      case kInputStall:
        return state_.AddLabel(span.time, "waiting for input", "wait");
      case kOutputStall:
        return state_.AddLabel(span.time, "waiting to send output", "wait");
      case kCall:
        return state_.AddLabel(span.time, "waiting for the next call", "wait");
    }
  }

  const Kernels& kernels_;
  const std::vector<ScopeLabels>& labels_;
  double end_ = 0;  // Of the last kernel.
  double fed_until_ = 0;
  double step_end_ = 0;
  double focus_ = 0;
  std::vector<QueueSample> queue_;
  std::map<int, Track> workers_;
  std::vector<Track> links_;
  Track steps_{"Run", "Steps", "scope", 1};
  Track pcie_{"Host", "PCIe", "pcie", 1};
  Track state_{"Device", "Waits", "wait", 1};
  std::array<Track, kScopeLevels> scopes_ = {Track("Device", "Scopes", "scope", 1),
                                             Track("Device", "Inner scopes", "scope", 1)};
  Track running_{"Device", "Kernels", "", 1};
  Track dma_{"Device", "DMA", "hbm", 1};
  Track mxu_{"Device", "MXUs", "mxu", 1};
  Track vector_{"Device", "Vector unit", "vector", 1};
};

Json OnDeviceClock(const Subject& subject, Chart chart) {
  const Timeline& timeline = subject.timeline;
  Stalls stalls(timeline.infeed);
  double now = 0;
  for (const StepSpan& span : StepOrder(subject.executable(), timeline)) {
    if (span.step == StepSpan::kCall) {
      now += timeline.overhead.seconds;
      continue;
    }
    const StepTotals& totals = timeline.steps[span.step];
    // By its middle, which rounding cannot put on the wrong side of a wait.
    const std::optional<double> waited = stalls.Before(now + totals.each.seconds / 2);
    if (!waited) break;
    const Interval time = {now + *waited, now + *waited + totals.each.seconds};
    chart.AddKernel(span.step, time);
    chart.AddUnits(span.step, totals, time, subject.chip());
    now += totals.each.seconds;
  }
  if (timeline.infeed) chart.AddFeed(timeline.infeed->device_history, /*is_modelled=*/true);
  return chart.Finish(subject.step_seconds() * subject.steps(),
                      now >= 0.999 * timeline.device.seconds);
}

Json OnWallClock(const Timeline& timeline, Chart chart) {
  double total = timeline.wall_seconds;
  for (const StepSpan& span : timeline.step_spans) {
    if (span.wall.length() <= 0) continue;
    const Interval time = {span.wall.start - timeline.wall_start,
                           span.wall.end - timeline.wall_start};
    chart.AddKernel(span.step, time);
    total = std::max(total, time.end);
  }
  if (timeline.infeed) chart.AddFeed(timeline.infeed->wall_history, /*is_modelled=*/false);
  return chart.Finish(total, std::ssize(timeline.step_spans) < kMaxStepSpans);
}

}  // namespace

void AddTimelines(const Subject& subject, const Kernels& kernels, Json& profile) {
  const Timeline& timeline = subject.timeline;
  const std::vector<ScopeLabels> labels = LabelsOf(subject, kernels);
  Json& timelines = profile["timelines"];
  timelines["device"] = OnDeviceClock(subject, Chart(kernels, labels));
  if (!timeline.step_spans.empty() || (timeline.infeed && timeline.infeed->wall.seconds > 0))
    timelines["wall"] = OnWallClock(timeline, Chart(kernels, labels));
}

}  // namespace systola::profiler
