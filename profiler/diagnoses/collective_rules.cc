#include <numeric>

#include "absl/strings/str_format.h"
#include "base/format.h"
#include "driver/host_memory.h"
#include "profiler/diagnoses/retype.h"
#include "profiler/diagnoses/rules.h"
#include "profiler/json.h"
#include "systolic/network/topology.h"

namespace systola::profiler {
namespace {

std::optional<Finding> TryCompactSlice(Pricer& pricer) {
  const isa::Executable& executable = pricer.subject().executable();
  isa::Pod open = executable.pod();
  open.clear_topology();
  absl::StatusOr<isa::Pod> compact = ArrangePod(open, executable.chip());
  if (!compact.ok() || std::ranges::equal(compact->topology(), executable.pod().topology()))
    return std::nullopt;
  compact->set_partitions(executable.pod().partitions());
  return Finding{
      .remedy = absl::StrCat("Use a more compact slice: `",
                             pricer.subject().reader.Setting(
                                 "--topology", Topology(*compact, executable.chip()).Name()),
                             "`."),
      .saving =
          pricer.OfKernels([&](isa::Executable& changed) { *changed.mutable_pod() = *compact; })};
}

// Rounding a sum to 8 bits at each hop would ruin it, so reductions stay as they are.
std::optional<Finding> TrySending(ElementType narrow, Pricer& pricer) {
  const isa::Executable& executable = pricer.subject().executable();
  const std::vector<ElementType> before = TypesOfBuffers(executable);
  std::vector<ElementType> types = before;
  for (const isa::Step& step : executable.steps()) {
    const isa::Collective& collective = step.collective();
    if (ByteWidth(narrow) == 1 && !collective.combiners().empty()) continue;
    for (const auto* arrays : {&collective.inputs(), &collective.outputs()}) {
      for (const isa::Array& array : *arrays) {
        const ElementType type = isa::TypeOf(array);
        if (IsFloat(type) && ByteWidth(type) == 2 * ByteWidth(narrow))
          types[array.buffer()] = narrow;
      }
    }
  }
  if (types == before) return std::nullopt;
  return Finding{
      .remedy = ByteWidth(narrow) == 1
                    ? "Send the 16-bit arrays that are gathered or exchanged as f8."
                    : "Send bf16 in place of f32: convert before each collective, and back after. "
                      "The kernels on either side then move fewer bytes too.",
      .saving = pricer.OfKernels([&](isa::Executable& changed) { StoreAs(types, changed); })};
}

}  // namespace

Findings FindExposedCollectives(Pricer& pricer) {
  const Subject& subject = pricer.subject();
  const Cost& cost = subject.timeline.device;
  if (!pricer.Matters(cost.exposed_link_seconds)) return {};
  const std::string evidence = absl::StrFormat(
      "The device does nothing but wait for the links for %s of its time. It sends %s in each "
      "step, and other work hides %s of that time on the links.",
      FormatPercent(cost.exposed_link_seconds / cost.seconds),
      FormatBytes(std::accumulate(cost.link_bytes.begin(), cost.link_bytes.end(), 0.0) /
                  subject.steps()),
      FormatPercent(std::max(1 - Share(cost.exposed_link_seconds, cost.link_seconds), 0.0)));
  Findings findings;
  const auto add = [&](std::string_view title, std::optional<Finding> finding) {
    if (!finding || !pricer.Matters(finding->saving)) return;
    finding->title = title;
    finding->evidence = evidence;
    findings.found.push_back(*std::move(finding));
  };
  add("Collectives are exposed on a long slice", TryCompactSlice(pricer));
  add("Collectives are exposed", TrySending(ElementType::kBf16, pricer));
  if (findings.found.empty())
    add("Collectives are exposed", TrySending(ElementType::kF8e4m3fn, pricer));
  if (findings.found.empty()) {
    findings.remark = evidence +
                      " Neither a narrower type nor another slice would help: do more work between "
                      "collectives, as a larger batch does.";
  }
  return findings;
}

}  // namespace systola::profiler
