#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/format.h"
#include "driver/host_memory.h"
#include "infeed/verdict.h"
#include "profiler/diagnoses/rules.h"
#include "runtime/host_link.h"

namespace systola::profiler {
namespace {

using Kind = FeedEvent::Kind;

constexpr double kLeastShare = 0.02;
constexpr int kMostWorkers = 1024;

// Replays the feed's events, changed, on another host.
class FeedTrials {
 public:
  explicit FeedTrials(const Subject& subject)
      : reader_(subject.reader),
        feed_(*subject.timeline.infeed),
        latency_(subject.chip().host_link_latency_us() * 1e-6),
        verdict_(Judge(feed_, subject.chip().name())) {}

  Findings Find() && {
    if (verdict_.input >= Bound::kModerately) {
      TryOtherHosts();
      TryFewerBytes(Kind::kInfeed, "input", verdict_.steady.input_wait);
      if (findings_.found.empty()) TryFasterHost(Kind::kInfeed, verdict_.steady.input_wait);
    }
    if (verdict_.output >= Bound::kModerately) {
      TryFewerBytes(Kind::kOutfeed, "output", verdict_.steady.output_wait);
      if (verdict_.output_limit != Verdict::Limit::kLink)
        TryFasterHost(Kind::kOutfeed, verdict_.steady.output_wait);
    }
    TryFewerCalls();
    return std::move(findings_);
  }

 private:
  double Gain(const HostModel& host, Kind kind, absl::FunctionRef<void(FeedEvent&)> change) const {
    std::vector<FeedEvent> events = feed_.events;
    for (FeedEvent& event : events) {
      if (event.kind == kind) change(event);
    }
    return verdict_.steady.batch_seconds -
           Replay(events, host.queue_depth, host.workers).batch_seconds;
  }

  double Gain(const Remedy& remedy) const {
    return Gain({remedy.queue_depth, remedy.workers}, Kind::kInfeed, [&](FeedEvent& event) {
      if (remedy.prepared_data) event.cpu[Stage::kTokenise] = 0;
    });
  }

  void Add(double gain, std::string title, std::string evidence, std::string remedy) {
    if (gain < kLeastShare * verdict_.steady.batch_seconds) return;
    findings_.found.push_back({std::move(title), std::move(evidence), std::move(remedy), {gain}});
  }

  std::string Describe(const Remedy& remedy) const {
    std::vector<std::string> flags;
    if (remedy.workers != feed_.host.workers)
      flags.push_back(reader_.Setting("--host-workers", absl::StrCat(remedy.workers)));
    if (remedy.queue_depth != feed_.host.queue_depth)
      flags.push_back(reader_.Setting("--queue-depth", absl::StrCat(remedy.queue_depth)));
    std::vector<std::string> parts;
    if (remedy.prepared_data) parts.emplace_back("data that `systola prepare` has tokenised");
    if (!flags.empty())
      parts.push_back(
          absl::StrCat("`", absl::StrJoin(flags, reader_.uses_python ? ", " : " "), "`"));
    return absl::StrJoin(parts, " and ");
  }

  // Where no host hides all of the wait: the fewest workers that get nearly all there is to get.
  Remedy Closest() const {
    Remedy remedy{std::max(feed_.host.queue_depth, 2), feed_.host.workers};
    const double most = Gain({remedy.queue_depth, std::max(remedy.workers, kMostWorkers)});
    const double slack = 0.05 * (verdict_.steady.batch_seconds - most);
    while (remedy.workers < kMostWorkers && Gain(remedy) < most - slack) remedy.workers *= 2;
    return remedy;
  }

  void TryOtherHosts() {
    const std::vector<Remedy> remedies =
        verdict_.remedies.empty() ? std::vector{Closest()} : verdict_.remedies;
    std::vector<std::string> choices;
    for (const Remedy& remedy : remedies) choices.push_back(Describe(remedy));
    const auto batches = static_cast<double>(feed_.batches);
    Add(Gain(remedies[0]), "The host starves the device",
        absl::StrFormat("The device waits %s of each step for input. It computes for %s, and the "
                        "host takes %s to prepare the next batch%s.",
                        FormatPercent(verdict_.steady.input_wait),
                        FormatSeconds(feed_.device.compute_seconds / batches),
                        FormatSeconds(feed_.device.host_seconds / batches),
                        feed_.host.queue_depth == 0 ? ", with no prefetching" : ""),
        absl::StrCat(
            "Run with ", absl::StrJoin(choices, ", or with "), ".",
            verdict_.input_limit == Verdict::Limit::kLink ? " PCIe is then the limit." : ""));
  }

  void TryFewerBytes(Kind kind, std::string_view what, double wait) {
    const auto halve = [&](FeedEvent& event) {
      event.link_seconds = (event.link_seconds + latency_) / 2;
    };
    Add(Gain(feed_.host, kind, halve), absl::StrCat("PCIe cannot carry the ", what, " in time"),
        absl::StrFormat("The device waits %s of each step, as moving its %s outlasts the compute.",
                        FormatPercent(wait), what),
        "Send half the bytes: bf16 in place of f32, say, converted on the device.");
  }

  void TryFasterHost(Kind kind, double wait) {
    const auto halve = [](FeedEvent& event) { event.cpu.Add(StageSeconds(event.cpu), -0.5); };
    const std::string_view doing =
        kind == Kind::kInfeed ? "prepare each batch" : "take each output";
    Add(Gain(feed_.host, kind, halve), absl::StrCat("The host is slow to ", doing),
        absl::StrFormat("The device waits %s of each step, and more workers would not help.",
                        FormatPercent(wait)),
        absl::StrCat("Halve the time that the host takes to ", doing, "."));
  }

  void TryFewerCalls() {
    constexpr double kTimes = 10;
    if (verdict_.steady.call_wait == 0) return;
    Add(Gain(feed_.host, Kind::kCall, [](FeedEvent& event) { event.link_seconds /= kTimes; }),
        "The host calls the device too often",
        absl::StrFormat("The device stands idle between calls for %s of each step.",
                        FormatPercent(verdict_.steady.call_wait)),
        absl::StrCat("Run ten times as many steps in each call, with ",
                     reader_.flags.contains("--steps-per-loop") ? "`--steps-per-loop`."
                                                                : "a longer loop in the program."));
  }

  const Reader& reader_;
  const InfeedReport& feed_;
  double latency_;
  Verdict verdict_;
  Findings findings_;
};

}  // namespace

Findings FindStarvedFeed(Pricer& pricer) {
  if (!pricer.subject().timeline.infeed) return {.remark = "No feed was run."};
  return FeedTrials(pricer.subject()).Find();
}

Findings FindHostArrays(Pricer& pricer) {
  constexpr double kLeastBytes = 1 << 20;
  const Subject& subject = pricer.subject();
  const auto& [arguments, results, caveat] = subject.host_arrays;
  const auto with_caveat = [&](const std::string& text) {
    return caveat.empty() ? text : absl::StrCat(text, " ", caveat);
  };
  if (arguments + results == 0) return {.remark = caveat};
  Findings little = {.remark = with_caveat(absl::StrCat("At each call, only ",
                                                        FormatBytes(arguments + results), "."))};
  if (arguments + results < kLeastBytes) return little;
  const HostLink link(subject.chip(), subject.executable().has_pod()
                                          ? FeedShareOf(subject.executable())
                                          : Machine::FeedShare());
  const double each_call = (arguments > 0 ? link.Infeed(arguments, {}).link_seconds : 0) +
                           (results > 0 ? link.Outfeed(results, 0).link_seconds : 0);
  const double seconds = each_call * subject.timeline.calls;
  if (!pricer.Matters(seconds)) return little;
  const bool outlasts = seconds > subject.step_seconds() * subject.steps();
  return {
      {{"Arguments and results cross PCIe on every call",
        with_caveat(
            absl::StrFormat("Called from the host, it takes in %s and gives back %s. That is %s at "
                            "each call, which the step time leaves out%s.",
                            FormatBytes(arguments), FormatBytes(results), FormatSeconds(each_call),
                            outlasts ? " and which would make it transfer-bound" : "")),
        absl::StrCat(
            "Keep them on the device: put weights there once (`systola.device_put`, or "
            "`jax.device_put`), donate the state that a call replaces, and send batches by infeed.",
            subject.reader.flags.contains("--resident")
                ? " If you already do, `--resident` says so."
                : ""),
        {.seconds = seconds / subject.steps(), .is_outside_step = true}}}};
}

}  // namespace systola::profiler
