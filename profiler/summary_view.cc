#include "absl/strings/str_format.h"
#include "base/format.h"
#include "driver/diagnosis.h"
#include "driver/host_memory.h"
#include "profiler/headline.h"
#include "profiler/views.h"

namespace systola::profiler {
namespace {

Json PartsOf(const Subject& subject, Split seconds) {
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
  add("Starting kernels", "launch", seconds["launch"]);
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

std::string HowToFit(const isa::Executable& executable) {
  double all = 0;
  double temporary = 0;
  for (const isa::Buffer* buffer : BuffersAtPeak(executable)) {
    const auto bytes = static_cast<double>(buffer->device_bytes());
    all += bytes;
    if (buffer->kind() == isa::Buffer::TEMPORARY) temporary += bytes;
  }
  const std::string remedy =
      all - temporary < HbmCapacity(executable.chip())
          ? absl::StrCat("Temporaries take ", FormatBytes(temporary),
                         " at the peak: use a smaller batch, or recompute activations "
                         "(`jax.checkpoint`).")
          : absl::StrCat("The arguments, results and constants alone take ",
                         FormatBytes(all - temporary),
                         ": donate those that are updated, or store them in a narrower type.");
  return remedy + " Or else shard it over more devices, or choose a chip with more HBM.";
}

}  // namespace

void AddSummary(const Subject& subject, const Kernels& kernels, Json& profile) {
  const Timeline& timeline = subject.timeline;
  const Diagnosis diagnosis = Diagnose(subject.executable(), timeline);
  profile["totals"] = TotalsOf(subject, diagnosis);

  const Headline headline = HeadlineOf(subject, kernels, diagnosis);
  Json& summary = profile["summary"];
  summary["verdict"] = headline.verdict;
  summary["reason"] = headline.reason;
  summary["device_seconds_per_step"] = subject.step_seconds();
  const double wall_step = timeline.wall_seconds / subject.steps();
  if (wall_step > 0) summary["wall_seconds_per_step"] = wall_step;
  if (subject.tokens_per_step > 0) {
    summary["device_tokens_per_second"] = Share(subject.tokens_per_step, subject.step_seconds());
    if (wall_step > 0) summary["wall_tokens_per_second"] = subject.tokens_per_step / wall_step;
  }
  summary["hbm_bytes_per_step"] = timeline.device.hbm_bytes / subject.steps();
  summary["split"] = PartsOf(subject, SplitOf(subject, kernels, diagnosis));
  summary["utilisation"] = UtilisationOf(subject, diagnosis);
  summary["notes"] = subject.notes;
  if (const double excess = HbmExcess(subject.executable()); excess > 0) {
    summary["warning"] = absl::StrCat("It does not fit: it needs ", FormatBytes(excess),
                                      " more HBM than the chip has, and is priced as if it did.");
    summary["to_fit"] = HowToFit(subject.executable());
  }
}

}  // namespace systola::profiler
