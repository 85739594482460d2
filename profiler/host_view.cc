#include <utility>

#include "infeed/verdict.h"
#include "profiler/host_sweep.h"
#include "profiler/views.h"

namespace systola::profiler {
namespace {

Json PerStep(const Overlap& overlap, double mean_queue, double steps) {
  return {{"seconds", overlap.seconds / steps},
          {"compute_seconds", overlap.compute_seconds / steps},
          {"stall_seconds", overlap.stall_seconds / steps},
          {"host_seconds", overlap.host_seconds / steps},
          {"transfer_seconds", overlap.transfer_seconds / steps},
          {"overlap", overlap.overlap},
          {"mean_queue", mean_queue}};
}

Json OtherHosts(const InfeedReport& feed) {
  Json hosts = Json::array();
  if (feed.batches == 0) return hosts;
  for (const std::vector<HostTrial>& row : SweepHosts(feed)) {
    for (const auto& [workers, depth, steady] : row) {
      hosts.push_back({{"host_workers", workers},
                       {"queue_depth", depth},
                       {"device_seconds_per_step", steady.batch_seconds},
                       {"input_wait", steady.input_wait}});
    }
  }
  return hosts;
}

}  // namespace

void AddHost(const Subject& subject, Json& profile) {
  if (!subject.timeline.infeed) return;
  const InfeedReport& feed = *subject.timeline.infeed;
  const double steps = subject.steps();
  const StageSeconds& cpu = feed.device_history.stages;
  const StageSeconds& wall = feed.wall_history.stages;
  Json stages = Json::array();
  for (const StageInfo& info : kStages) {
    if (cpu[info.stage] == 0 && wall[info.stage] == 0) continue;
    stages.push_back({{"stage", info.doing},
                      {"parallel", info.parallel},
                      {"cpu_seconds_per_step", cpu[info.stage] / steps},
                      {"share", Share(cpu[info.stage], cpu.Total())},
                      {"wall_seconds_per_step", wall[info.stage] / steps}});
  }
  Json host = {{"verdict", Judge(feed, subject.chip().name()).text},
               {"host_workers", feed.host.workers},
               {"queue_depth", feed.host.queue_depth}};
  host["stages"] = std::move(stages);
  host["device"] = PerStep(feed.device, feed.device_history.mean_queue, steps);
  if (feed.wall.seconds > 0) host["wall"] = PerStep(feed.wall, feed.wall_history.mean_queue, steps);
  host["other_hosts"] = OtherHosts(feed);
  profile["host"] = std::move(host);
}

}  // namespace systola::profiler
