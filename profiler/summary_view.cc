#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/format.h"
#include "driver/diagnosis.h"
#include "driver/host_memory.h"
#include "infeed/verdict.h"
#include "profiler/views.h"

namespace systola::profiler {
namespace {

struct Headline {
  std::string_view verdict;
  std::string reason;
};

std::optional<Headline> FeedHeadline(const InfeedReport& feed, const Chip& chip) {
  constexpr double kLongCalls = 0.2;
  const Verdict verdict = Judge(feed, chip.name());
  const SteadyState& steady = verdict.steady;
  const auto headline = [](bool of_link, double wait, std::string_view what) {
    return Headline{of_link ? "transfer" : "host",
                    absl::StrFormat("In a long run the device waits %s of each step for %s.",
                                    FormatPercent(wait), what)};
  };
  if (verdict.input >= Bound::kModerately && steady.input_wait >= steady.output_wait) {
    double host = 0;
    double link = 0;
    for (const FeedEvent& event : feed.events) {
      if (event.kind != FeedEvent::Kind::kInfeed) continue;
      host += event.cpu.OnWorkers(feed.host.workers);
      link += event.link_seconds;
    }
    return headline(link > host, steady.input_wait,
                    link > host ? "its next batch to cross PCIe" : "the host to prepare a batch");
  }
  if (verdict.output >= Bound::kModerately) {
    const bool of_link = verdict.output_limit == Verdict::Limit::kLink;
    return headline(of_link, steady.output_wait,
                    of_link ? "its output to cross PCIe" : "the host to take its output");
  }
  if (steady.call_wait < kLongCalls) return std::nullopt;
  return headline(false, steady.call_wait, "the host to call it again");
}

Headline DeviceHeadline(const Cost& cost, const Diagnosis& diagnosis, size_t kernels) {
  const auto share = [&](double seconds) { return FormatPercent(Share(seconds, cost.seconds)); };
  std::string reason;
  if (diagnosis.bound == "link") {
    reason = absl::StrFormat(
        "The links are busy for %s of the device's time, and it does nothing but wait for them for "
        "%s.",
        share(cost.link_seconds), share(cost.exposed_link_seconds));
  } else if (diagnosis.bound == "memory") {
    reason = absl::StrFormat(
        "HBM is busy for %s of the device's time, and the busiest unit that computes for %s. "
        "Moving fewer bytes would help more than doing less arithmetic.",
        share(cost.hbm_seconds), share(ComputeSeconds(cost)));
  } else if (diagnosis.bound == "compute") {
    reason =
        absl::StrFormat("The %s busy for %s of the device's time, and HBM for %s.",
                        cost.array_seconds == ComputeSeconds(cost) ? "MXUs are" : "vector unit is",
                        share(ComputeSeconds(cost)), share(cost.hbm_seconds));
  } else {
    reason = absl::StrFormat(
        "Starting the program and its %s takes %s of the device's time. There is too little work "
        "to keep the chip busy: a larger batch would cost little more.",
        kernels == 1 ? "kernel" : absl::StrCat(kernels, " kernels"),
        share(diagnosis.launch_seconds));
  }
  return {diagnosis.bound, reason};
}

// Each kernel's time goes to its busiest unit, but for what it takes to start.
Json SplitOf(const Subject& subject, const Kernels& kernels, const Diagnosis& diagnosis) {
  std::map<std::string_view, double> seconds;
  for (const Kernel& kernel : kernels.all) {
    const std::string_view unit = BusiestUnit(kernel.each);
    const double launch = unit == "link" ? 0 : LaunchSeconds(kernel.each, subject.chip());
    seconds[unit] += kernel.runs * (kernel.each.seconds - launch);
  }
  Json split = Json::array();
  const auto add = [&](std::string_view part, std::string_view unit, double total) {
    const double each = total / subject.steps();
    if (each <= 1e-9 * subject.step_seconds()) return;
    split.push_back({{"part", part},
                     {"unit", unit},
                     {"device_seconds_per_step", each},
                     {"share", Share(each, subject.step_seconds())}});
  };
  add("MXU-bound kernels", "mxu", seconds["mxu"]);
  add("Vector-bound kernels", "vector", seconds["vector"]);
  add("HBM-bound kernels", "hbm", seconds["hbm"]);
  add("Starting kernels", "launch", diagnosis.launch_seconds);
  add("Waiting for the links", "link", seconds["link"]);
  if (const auto& feed = subject.timeline.infeed) {
    add("Waiting for input", "wait", feed->device.input_stall_seconds);
    add("Waiting to send output", "pcie", feed->device.output_stall_seconds);
    add("Waiting for the host's next call", "host", feed->device.call_seconds);
  }
  return split;
}

Json UtilisationOf(const Subject& subject, const Diagnosis& diagnosis) {
  const Cost& cost = subject.timeline.device;
  Json units = Json::array();
  const auto add = [&](std::string_view name, std::string_view unit, double share,
                       const std::string& meaning) {
    units.push_back({{"name", name}, {"unit", unit}, {"share", share}, {"meaning", meaning}});
  };
  const auto busy = [&](double seconds) { return FormatPercent(Share(seconds, cost.seconds)); };
  add("MXU", "mxu", diagnosis.mxu_utilisation,
      "of peak FLOP/s in useful work; busy for " + busy(cost.array_seconds));
  add("Vector unit", "vector", Share(cost.vector_seconds, cost.seconds), "of the time busy");
  add("HBM", "hbm", HbmUtilisation(cost.hbm_bytes, cost.seconds, subject.chip()),
      "of peak bandwidth; busy for " + busy(cost.hbm_seconds));
  if (cost.link_seconds > 0) {
    add("Links", "link", Share(cost.link_seconds, cost.seconds),
        "of the time busy; waited for during " + busy(cost.exposed_link_seconds));
  }
  return units;
}

Json TotalsOf(const Subject& subject, const Diagnosis& diagnosis) {
  const Timeline& timeline = subject.timeline;
  Json totals = {{"steps", subject.steps()},
                 {"device_seconds", timeline.device.seconds},
                 {"array_cycles", timeline.device.array_cycles},
                 {"flops", timeline.device.flops},
                 {"hbm_bytes", timeline.device.hbm_bytes},
                 {"peak_hbm_bytes", subject.executable().peak_hbm_bytes()},
                 {"hbm_capacity_bytes", HbmCapacity(subject.chip())},
                 {"mxu_utilisation", diagnosis.mxu_utilisation},
                 {"bound", diagnosis.bound}};
  if (timeline.wall_seconds > 0) totals["wall_seconds"] = timeline.wall_seconds;
  return totals;
}

}  // namespace

void AddSummary(const Subject& subject, const Kernels& kernels, Json& profile) {
  const Timeline& timeline = subject.timeline;
  const Diagnosis diagnosis = Diagnose(subject.executable(), timeline);
  profile["totals"] = TotalsOf(subject, diagnosis);

  std::optional<Headline> headline;
  if (timeline.infeed) headline = FeedHeadline(*timeline.infeed, subject.chip());
  if (!headline) headline = DeviceHeadline(timeline.device, diagnosis, kernels.all.size());
  Json& summary = profile["summary"];
  summary["verdict"] = headline->verdict;
  summary["reason"] = headline->reason;
  summary["device_seconds_per_step"] = subject.step_seconds();
  const double wall_step = timeline.wall_seconds / subject.steps();
  if (wall_step > 0) summary["wall_seconds_per_step"] = wall_step;
  if (subject.tokens_per_step > 0) {
    summary["device_tokens_per_second"] = Share(subject.tokens_per_step, subject.step_seconds());
    if (wall_step > 0) summary["wall_tokens_per_second"] = subject.tokens_per_step / wall_step;
  }
  summary["hbm_bytes_per_step"] = timeline.device.hbm_bytes / subject.steps();
  summary["split"] = SplitOf(subject, kernels, diagnosis);
  summary["utilisation"] = UtilisationOf(subject, diagnosis);
  summary["notes"] = subject.notes;
  if (const double excess = HbmExcess(subject.executable()); excess > 0) {
    summary["warning"] = absl::StrCat("It does not fit: it needs ", FormatBytes(excess),
                                      " more HBM than the chip has, and is priced as if it did.");
  }
}

}  // namespace systola::profiler
