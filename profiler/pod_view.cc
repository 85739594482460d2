#include <algorithm>
#include <numeric>
#include <utility>

#include "profiler/scopes.h"
#include "profiler/views.h"
#include "systolic/network/topology.h"

namespace systola::profiler {
namespace {

double Sum(const PerLink& bytes) { return std::accumulate(bytes.begin(), bytes.end(), 0.0); }

Json LinksOf(const Subject& subject, const Topology& topology) {
  const Cost& cost = subject.timeline.device;
  Json links = Json::array();
  for (int link = 0; link < std::ssize(kLinkNames); ++link) {
    const bool is_axis = link < kAxes;
    const double bytes = cost.link_bytes[link];
    if (bytes == 0 && (!is_axis || topology.length(link) == 1)) continue;
    links.push_back({{"link", absl::StrCat(is_axis ? "along " : "between ", kLinkNames[link])},
                     {"shape", is_axis ? absl::StrCat(topology.wraps(link) ? "ring" : "line",
                                                      " of ", topology.length(link), " chips")
                                       : ""},
                     {"bytes_per_step", bytes / subject.steps()},
                     {"share", Share(bytes, Sum(cost.link_bytes))},
                     {"bytes_per_device_second", Share(bytes, cost.seconds)}});
  }
  return links;
}

Json CollectivesOf(const Subject& subject, const Kernels& kernels) {
  Json collectives = Json::array();
  for (const Kernel& kernel : kernels.all) {
    const isa::Step& step = subject.executable().steps(kernel.step);
    if (!step.has_collective() || kernels.rows[kernel.step] == Kernels::kUnlisted) continue;
    const double runs = kernel.runs / subject.steps();
    collectives.push_back({{"id", kernel.step},
                           {"kernel", TitleOf(step, subject.executable())},
                           {"runs_per_step", Brief(runs)},
                           {"bytes_per_step", Brief(runs * Sum(kernel.each.link_bytes))},
                           {"link_seconds_per_step", Brief(runs * kernel.each.link_seconds)},
                           {"exposed_seconds_per_step", Brief(runs * kernel.each.seconds)},
                           {"name", KernelName(step)}});
  }
  std::stable_sort(collectives.begin(), collectives.end(), [](const Json& a, const Json& b) {
    return a["bytes_per_step"] > b["bytes_per_step"];
  });
  return collectives;
}

}  // namespace

void AddPod(const Subject& subject, const Kernels& kernels, Json& profile) {
  const isa::Executable& executable = subject.executable();
  if (isa::DeviceCount(executable) == 1) return;
  const Topology topology(executable.pod(), subject.chip());
  const Cost& cost = subject.timeline.device;
  const double hidden = cost.link_seconds - cost.exposed_link_seconds;
  Json pod = {
      {"devices", topology.devices()},
      {"topology", topology.Description()},
      {"slices", topology.slices()},
      {"hosts", topology.hosts()},
      {"bytes_per_step", Sum(cost.link_bytes) / subject.steps()},
      {"exposed_seconds_per_step", cost.exposed_link_seconds / subject.steps()},
      // Rounding leaves a trace where nothing is hidden.
      {"hidden_seconds_per_step", hidden > 1e-9 * cost.seconds ? hidden / subject.steps() : 0}};
  pod["links"] = LinksOf(subject, topology);
  pod["collectives"] = CollectivesOf(subject, kernels);
  profile["pod"] = std::move(pod);
}

}  // namespace systola::profiler
