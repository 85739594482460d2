#include "profiler/headline.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/format.h"
#include "infeed/verdict.h"
#include "profiler/scopes.h"

namespace systola::profiler {
namespace {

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

double SecondsIn(std::string_view part, const Kernel& kernel, const Chip& chip) {
  const std::string_view unit = BusiestUnit(kernel);
  const double launch = unit == "link" ? 0 : LaunchSeconds(kernel.each, chip);
  if (part == "launch") return kernel.runs * launch;
  return part == unit ? kernel.runs * (kernel.each.seconds - launch) : 0;
}

// Explains one part of the split.
class Reasons {
 public:
  Reasons(std::string_view part, const Subject& subject, const Kernels& kernels)
      : part_(part), subject_(subject), cost_(subject.timeline.device) {
    for (const Kernel& kernel : kernels.all) {
      if (SecondsIn(part, kernel, subject.chip()) > 0) kernels_.push_back(&kernel);
    }
  }

  Headline Of(double seconds, double mxu_utilisation) const {
    const std::string share = ShareOf(seconds);
    if (part_ == "launch") return {"launch", OfLaunches(share)};
    if (part_ == "link") {
      return {"link", absl::StrFormat("The device does nothing but wait for the links for %s of "
                                      "its time, and they are busy for %s.%s",
                                      share, ShareOf(cost_.link_seconds), Costliest())};
    }
    const std::string reason =
        absl::StrFormat("Kernels that are bound by %s take %s of the device's time.%s",
                        part_ == "hbm"   ? "HBM"
                        : part_ == "mxu" ? "the MXUs"
                                         : "the vector unit",
                        share, Costliest());
    if (part_ == "hbm")
      return {"memory", reason + " Moving fewer bytes would help more than doing less arithmetic."};
    if (part_ == "mxu") return {"compute", reason + WhyLittleIsUseful(mxu_utilisation)};
    return {"compute",
            reason + (kernels_[0]->is_serial
                          ? " The costliest makes its updates one after another, as their indices "
                            "may collide."
                          : "")};
  }

 private:
  std::string ShareOf(double seconds) const { return FormatPercent(Share(seconds, cost_.seconds)); }
  const isa::Step& StepOf(const Kernel& kernel) const {
    return subject_.executable().steps(kernel.step);
  }

  // With the layers of a model taken together.
  std::string Costliest() const {
    constexpr size_t kNamed = 3;
    struct Group {
      std::string name;
      int kernels = 0;
      double seconds = 0;
    };
    std::map<std::string, Group> by_name;
    for (const Kernel* kernel : kernels_) {
      const std::string name = KernelName(StepOf(*kernel));
      const std::string folded = WithoutNumbers(name);
      Group& group = by_name[folded];
      group.name = group.kernels++ == 0 || group.name == name ? name : folded;
      group.seconds += SecondsIn(part_, *kernel, subject_.chip());
    }
    std::vector<Group> groups;
    for (auto& [name, group] : by_name) groups.push_back(std::move(group));
    std::ranges::stable_sort(groups, std::greater(), &Group::seconds);
    std::vector<std::string> named;
    for (const auto& [name, count, seconds] : groups) {
      if (named.size() == kNamed || 4 * seconds < groups[0].seconds) break;
      named.push_back(absl::StrCat(name, " (", count > 1 ? absl::StrCat(count, " kernels, ") : "",
                                   ShareOf(seconds), ")"));
    }
    return absl::StrCat(" The most goes to ", absl::StrJoin(named, ", then "), ".");
  }

  std::string WhyLittleIsUseful(double utilisation) const {
    if (4 * utilisation >= Share(cost_.array_seconds, cost_.seconds)) return "";
    const isa::Contraction& costliest = StepOf(*kernels_[0]).contraction();
    const int64_t rows = isa::ContractionAxes(costliest).m.size;
    std::string cause = "has sizes or types that use only part of the array";
    if (2 * rows <= subject_.chip().mxu_rows()) {
      cause = absl::StrCat("streams only ", rows, rows == 1 ? " row" : " rows",
                           " past each tile that it loads, so its time goes to loading tiles, and "
                           "more rows would cost little more");
    } else if (costliest.passes() > 1) {
      cause = absl::StrCat("takes ", costliest.passes(), " passes");
    }
    return absl::StrFormat(" Yet useful work is only %s of the MXUs' peak: the costliest %s.",
                           FormatPercent(utilisation), cause);
  }

  std::string OfLaunches(const std::string& share) const {
    double launches = 0;
    for (const Kernel* kernel : kernels_) launches += kernel->runs / subject_.steps();
    const auto count = [](double number) {
      return number < 1000 ? absl::StrFormat("%.0f", number) : FormatRate(number);
    };
    const auto kernels = static_cast<double>(kernels_.size());
    const std::string reason =
        absl::StrFormat("Starting the program and its %s kernel %s takes %s of the device's time. ",
                        count(launches), count(launches) == "1" ? "launch" : "launches", share);
    if (launches <= 2 * kernels) {
      return reason +
             "There is too little work to keep the chip busy: a larger batch would cost little "
             "more.";
    }
    return absl::StrCat(reason, "Loops cause them, by running the same ",
                        kernels == 1 ? "kernel" : count(kernels) + " kernels",
                        " again and again: make fewer trips, with more work in each.", Costliest());
  }

  std::string_view part_;
  const Subject& subject_;
  const Cost& cost_;
  std::vector<const Kernel*> kernels_;  // Those with time in the part, the costliest first.
};

}  // namespace

Split SplitOf(const Subject& subject, const Kernels& kernels, const Diagnosis& diagnosis) {
  Split split = {{"launch", diagnosis.launch_seconds}};
  for (const Kernel& kernel : kernels.all) {
    const std::string_view unit = BusiestUnit(kernel);
    split[unit] += SecondsIn(unit, kernel, subject.chip());
  }
  return split;
}

Headline HeadlineOf(const Subject& subject, const Kernels& kernels, const Diagnosis& diagnosis) {
  if (const auto& feed = subject.timeline.infeed) {
    if (std::optional<Headline> headline = FeedHeadline(*feed, subject.chip())) {
      absl::StrAppend(&headline->reason, " The device's own work is bound by ", diagnosis.bound,
                      ".");
      return *std::move(headline);
    }
  }
  std::pair<std::string_view, double> largest = {"launch", 0};
  for (const auto& part : SplitOf(subject, kernels, diagnosis)) {
    if (part.second > largest.second) largest = part;
  }
  Headline headline =
      Reasons(largest.first, subject, kernels).Of(largest.second, diagnosis.mxu_utilisation);
  if (headline.verdict != diagnosis.bound) {
    absl::StrAppend(&headline.reason, " A report says \"bound by ", diagnosis.bound,
                    "\", as it compares how long each unit is busy, even behind other work.");
  }
  return headline;
}

}  // namespace systola::profiler
