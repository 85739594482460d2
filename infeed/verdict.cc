#include "infeed/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <ranges>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace systola {
namespace {

using Events = std::vector<FeedEvent>;
using Limit = Verdict::Limit;

constexpr double kHighWait = 0.20;
constexpr double kModerateWait = 0.05;
constexpr double kOtherWait = 0.03;
// More than this is no advice.
constexpr int kDeepest = 64;
constexpr int kMostWorkers = 1024;

Bound Grade(double wait) {
  if (wait >= kHighWait) return Bound::kHighly;
  return wait >= kModerateWait ? Bound::kModerately : Bound::kNot;
}

// Rounded down, so that it falls on the same side of a threshold as the grade.
std::string Percent(double share) {
  return absl::StrFormat("%.0f%%", std::floor(100 * share + 1e-6));
}

// The least number from `least` on that is `enough`, if `most` is.
std::optional<int> Least(int least, int most, absl::FunctionRef<bool(int)> enough) {
  most = std::max(least, most);
  if (!enough(most)) return std::nullopt;
  return *std::ranges::partition_point(std::views::iota(least, most + 1),
                                       [&](int n) { return n < most && !enough(n); });
}

bool HidesInput(const Events& events, int depth, int workers) {
  return Replay(events, depth, workers).input_wait < kModerateWait;
}

// Workers cost more than a queue, so it deepens the queue first only where there is no prefetching
// to speak of.
std::optional<Remedy> FewestWorkers(const Events& events, const HostModel& host) {
  for (const int deepest : {std::max(host.queue_depth, 2), kDeepest}) {
    const std::optional<int> workers =
        Least(host.workers, kMostWorkers, [&](int n) { return HidesInput(events, deepest, n); });
    if (!workers) continue;
    const std::optional<int> depth =
        Least(host.queue_depth, deepest, [&](int n) { return HidesInput(events, n, *workers); });
    return Remedy{depth.value_or(deepest), *workers};
  }
  return std::nullopt;
}

// As if the host spent no time in `stage`, or in any.
Events Without(Events events, FeedEvent::Kind kind, std::optional<Stage> stage) {
  for (FeedEvent& event : events) {
    for (const StageInfo& info : kStages) {
      if (event.kind == kind && info.stage == stage.value_or(info.stage)) event.cpu[info.stage] = 0;
    }
  }
  return events;
}

std::vector<Remedy> FindRemedies(const InfeedReport& report) {
  const HostModel& host = report.host;
  std::vector<Remedy> remedies;
  const std::optional<int> depth = Least(host.queue_depth, kDeepest, [&](int n) {
    return HidesInput(report.events, n, host.workers);
  });
  if (depth) remedies.push_back({*depth, host.workers});
  const std::optional<Remedy> more = FewestWorkers(report.events, host);
  if (more && more->workers > host.workers) remedies.push_back(*more);
  if (report.device_history.stages[Stage::kTokenise] > 0) {
    std::optional<Remedy> prepared =
        FewestWorkers(Without(report.events, FeedEvent::Kind::kInfeed, Stage::kTokenise), host);
    if (prepared && (!more || prepared->workers < more->workers)) {
      prepared->prepared_data = true;
      remedies.push_back(*prepared);
    }
  }
  return remedies;
}

std::string Describe(const Remedy& remedy, const HostModel& host) {
  std::vector<std::string> parts;
  if (remedy.prepared_data) parts.emplace_back("prepared data");
  if (remedy.workers != host.workers)
    parts.push_back(absl::StrFormat("%d workers", remedy.workers));
  if (remedy.queue_depth != host.queue_depth) {
    parts.push_back(absl::StrFormat("a queue of %d", remedy.queue_depth));
  }
  return absl::StrJoin(parts, " with ");
}

const StageInfo& Costliest(const StageSeconds& cpu, bool serial_only) {
  return *std::ranges::max_element(kStages, {}, [&](const StageInfo& info) {
    return serial_only && info.parallel ? -1 : cpu[info.stage];
  });
}

std::string LinkBound(const Events& events, FeedEvent::Kind kind) {
  double link = 0;
  double compute = 0;
  bool coherent = false;
  for (const FeedEvent& event : events) {
    compute += event.compute_seconds;
    if (event.kind == kind) link += event.link_seconds;
    coherent = coherent || event.in_place;
  }
  return absl::StrFormat(
      "%s is the limit, as moving the batches takes %.1f times as long as the compute; no host "
      "would hide that: send fewer bytes, such as a narrower type, or compute more on each batch",
      coherent ? "the host link" : "PCIe", link / compute);
}

std::string ExplainInput(const InfeedReport& report, Verdict& verdict) {
  verdict.remedies = FindRemedies(report);
  StageSeconds cpu;
  for (const FeedEvent& event : report.events) {
    if (event.kind == FeedEvent::Kind::kInfeed) cpu.Add(event.cpu);
  }
  if (verdict.remedies.empty()) {
    const Events no_host = Without(report.events, FeedEvent::Kind::kInfeed, std::nullopt);
    if (!HidesInput(no_host, kDeepest, 1)) {
      verdict.input_limit = Limit::kLink;
      const double least = Replay(no_host, report.host.queue_depth, 1).batch_seconds;
      const double gain = 1 - least / verdict.steady.batch_seconds;
      std::string link = LinkBound(report.events, FeedEvent::Kind::kInfeed);
      if (gain < kModerateWait) return link;
      return absl::StrFormat("a faster host would save up to %s of each step, and then %s",
                             Percent(gain), link);
    }
    const StageInfo& serial = Costliest(cpu, /*serial_only=*/true);
    if (cpu[serial.stage] < cpu.Total() / kMostWorkers) {
      return absl::StrFormat(
          "not even %d workers would hide it: make each batch cheaper to prepare", kMostWorkers);
    }
    verdict.input_limit = Limit::kSerialStage;
    return absl::StrFormat(
        "%s is serial and alone outlasts the compute, so no number of workers would hide it: "
        "compute "
        "more on each batch",
        serial.doing);
  }
  std::string text;
  if (const StageInfo& most = Costliest(cpu, /*serial_only=*/false);
      most.stage != Stage::kSource && cpu.Total() > 0) {
    text = absl::StrFormat("%s takes %s of host time; ", most.doing,
                           Percent(cpu[most.stage] / cpu.Total()));
  }
  std::vector<std::string> choices;
  for (const Remedy& remedy : verdict.remedies) choices.push_back(Describe(remedy, report.host));
  return absl::StrFormat("%s%s%s would hide it", text, absl::StrJoin(choices, ", or "),
                         choices.size() > 1 ? "," : "");
}

std::string ExplainOutput(const InfeedReport& report, Verdict& verdict) {
  const auto hides = [&](const Events& events, int depth) {
    return Replay(events, depth, report.host.workers).output_wait < kModerateWait;
  };
  if (const std::optional<int> depth = Least(report.host.queue_depth, kDeepest,
                                             [&](int n) { return hides(report.events, n); })) {
    return absl::StrFormat("a queue of %d would hide it", *depth);
  }
  if (!hides(Without(report.events, FeedEvent::Kind::kOutfeed, std::nullopt), kDeepest)) {
    verdict.output_limit = Limit::kLink;
    return LinkBound(report.events, FeedEvent::Kind::kOutfeed);
  }
  verdict.output_limit = Limit::kSink;
  return "the host takes each batch more slowly than it comes: send less, or do less with it";
}

}  // namespace

std::string_view NameOf(Bound bound) {
  constexpr std::array<std::string_view, 4> kNames = {"not", "potentially", "moderately", "highly"};
  return kNames[static_cast<size_t>(bound)];
}

Verdict Judge(const InfeedReport& report, std::string_view chip) {
  const SteadyState steady = Replay(report.events, report.host.queue_depth, report.host.workers);
  Verdict verdict{steady, Grade(steady.input_wait), Grade(steady.output_wait)};
  std::string advice;
  if (verdict.input != Bound::kNot) {
    advice = "; " + ExplainInput(report, verdict);
  } else if (steady.call_wait >= kOtherWait) {
    verdict.input = Bound::kPotentially;
    const double odds = steady.call_wait / (1 - steady.call_wait);
    advice = absl::StrFormat(
        "; the host's calls take %s; %.0f times as many steps per loop would hide them",
        Percent(steady.call_wait), std::floor(odds * (1 - kOtherWait) / kOtherWait) + 1);
  }
  verdict.text = absl::StrFormat("%s input-bound on %s: waits %s of each step%s",
                                 NameOf(verdict.input), chip, Percent(steady.input_wait), advice);
  if (verdict.output != Bound::kNot) {
    absl::StrAppendFormat(&verdict.text, ". It is %s output-bound: waits %s of each step; %s",
                          NameOf(verdict.output), Percent(steady.output_wait),
                          ExplainOutput(report, verdict));
  }
  return verdict;
}

}  // namespace systola
