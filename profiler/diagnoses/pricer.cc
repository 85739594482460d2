#include "profiler/diagnoses/pricer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/format.h"
#include "compiler/chip/plan_for_chip.h"
#include "compiler/compile.h"
#include "compiler/passes/convolutions_to_dots.h"
#include "compiler/pipeline.h"
#include "hlo/verifier.h"
#include "infeed/replay.h"
#include "profiler/json.h"
#include "profiler/step_order.h"

namespace systola::profiler {
namespace {

constexpr double kLeastShare = 0.01;
// In instructions compiled: a few seconds' worth.
constexpr int64_t kBudget = 400'000;

// The instructions that became kernels. Planning them takes about half as long as compiling them.
int64_t SizeOf(const isa::Executable& executable) {
  int64_t size = 0;
  for (const isa::Step& step : executable.steps()) size += 1 + step.origins_size();
  return size;
}

std::vector<int> WhilesOf(const isa::Executable& executable) {
  std::vector<int> whiles;
  for (int s = 0; s < executable.steps_size(); ++s) {
    const isa::Step& step = executable.steps(s);
    if (step.has_control() && step.control().kind() == isa::Control::WHILE) whiles.push_back(s);
  }
  return whiles;
}

}  // namespace

Pricer::Matches Pricer::Match(
    absl::FunctionRef<bool(const isa::Step&, const Cost&)> matches) const {
  Matches found;
  for (int s = 0; s < subject_.executable().steps_size(); ++s) {
    const double seconds = subject_.DeviceSecondsOf(s);
    if (seconds == 0 || !matches(subject_.executable().steps(s), subject_.timeline.steps[s].each))
      continue;
    found.steps.push_back(s);
    found.seconds += seconds;
  }
  std::ranges::stable_sort(found.steps, std::greater(),
                           [&](int s) { return subject_.DeviceSecondsOf(s); });
  return found;
}

bool Pricer::Matters(double seconds) const {
  return Share(seconds, subject_.timeline.device.seconds) >= kLeastShare;
}

bool Pricer::Matters(const Saving& saving) const {
  return Matters(saving.device_seconds * subject_.steps());
}

std::string Pricer::Describe(const Matches& matches) const {
  return absl::StrCat(matches.steps.size(), matches.steps.size() == 1 ? " kernel" : " kernels",
                      ", with ",
                      FormatPercent(Share(matches.seconds, subject_.timeline.device.seconds)),
                      " of the device's time");
}

bool Pricer::Spend(int64_t work) {
  if (spent_ >= kBudget) {
    ++refused_;
    return false;
  }
  spent_ += work;
  return true;
}

std::vector<double> Pricer::StepSecondsOf(isa::Executable executable) const {
  compiler::PlanForChip(executable);
  const Timeline priced = EmptyTimeline(executable);
  std::vector<double> seconds;
  for (size_t s = 0; s < priced.steps.size(); ++s)
    seconds.push_back(subject_.timeline.steps[s].runs * priced.steps[s].each.seconds);
  return seconds;
}

Saving Pricer::OfKernels(absl::FunctionRef<void(isa::Executable&)> change) {
  if (!Spend(SizeOf(subject_.executable()) / 2)) return {};
  if (!bare_) {
    bare_ = subject_.executable();
    bare_->mutable_source()->clear_hlo_text();
    for (isa::Buffer& buffer : *bare_->mutable_buffers()) buffer.clear_contents();
    // A saved executable may have been planned by another release.
    step_seconds_ = StepSecondsOf(*bare_);
  }
  isa::Executable changed = *bare_;
  change(changed);
  std::vector<double> gains = StepSecondsOf(std::move(changed));
  for (size_t s = 0; s < gains.size(); ++s) gains[s] = step_seconds_[s] - gains[s];
  Saving saving = OfShare(
      Share(std::accumulate(gains.begin(), gains.end(), 0.0), subject_.timeline.device.seconds));
  for (int s = 0; s < std::ssize(gains); ++s) {
    if (gains[s] > 0) saving.steps.push_back(s);
  }
  std::ranges::stable_sort(saving.steps, std::greater(), [&](int s) { return gains[s]; });
  return saving;
}

std::optional<double> Pricer::SecondsOf(hlo::Module module) const {
  const isa::Executable& original = subject_.executable();
  absl::StatusOr<isa::Executable> compiled =
      compiler::Compile(std::move(module), original.chip(), "",
                        isa::RunsOnPod(original) ? &original.source().pod() : nullptr);
  if (!compiled.ok()) return std::nullopt;
  const std::vector<int> before = WhilesOf(original);
  const std::vector<int> after = WhilesOf(*compiled);
  const std::vector<double> trips = TripsOf(original, subject_.timeline);
  for (size_t i = 0; before.size() == after.size() && i < after.size(); ++i) {
    isa::Control& control = *compiled->mutable_steps(after[i])->mutable_control();
    if (!control.has_trip_count())
      control.set_trip_count(std::llround(std::min(trips[before[i]], 1e15)));
  }
  return Estimate(*compiled, subject_.timeline.assumed_trips).device.seconds;
}

void Pricer::Inline() {
  inlined_.emplace();
  absl::StatusOr<hlo::Module> module = subject_.program.SourceModule();
  const auto ignore = [](const compiler::Pass&) { return absl::OkStatus(); };
  if (!module.ok() ||
      !compiler::RunPasses(compiler::PassesThatGiveMeaning(), *module, ignore).ok() ||
      !compiler::ConvolutionsToDots(*module).ok()) {
    return;
  }
  inlined_ = *std::move(module);
  inlined_seconds_ = SecondsOf(inlined_->Clone());
}

std::optional<Saving> Pricer::OfModule(absl::FunctionRef<bool(hlo::Module&)> change) {
  const int64_t size = SizeOf(subject_.executable());
  if (!inlined_ && Spend(2 * size)) Inline();
  if (!inlined_seconds_ || !Spend(size)) return std::nullopt;
  hlo::Module changed = inlined_->Clone();
  if (!change(changed) || !hlo::Verify(changed).ok()) return std::nullopt;
  const std::optional<double> seconds = SecondsOf(std::move(changed));
  if (!seconds) return std::nullopt;
  return OfShare(Share(*inlined_seconds_ - *seconds, *inlined_seconds_));
}

Saving Pricer::OfShare(double share) const {
  const double seconds = share * subject_.timeline.device.seconds / subject_.steps();
  if (!subject_.timeline.infeed) return {seconds, seconds};
  const InfeedReport& feed = *subject_.timeline.infeed;
  const auto pace = [&](std::span<const FeedEvent> events) {
    return Replay(events, feed.host.queue_depth, feed.host.workers).batch_seconds;
  };
  std::vector<FeedEvent> faster = feed.events;
  for (FeedEvent& event : faster) event.compute_seconds *= 1 - share;
  const double sooner = pace(feed.events) - pace(faster);
  return {sooner > 1e-6 * seconds ? std::min(sooner, seconds) : 0, seconds};
}

}  // namespace systola::profiler
