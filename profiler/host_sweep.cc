#include "profiler/host_sweep.h"

#include <set>

namespace systola::profiler {

std::vector<std::vector<HostTrial>> SweepHosts(const InfeedReport& feed) {
  std::vector<std::vector<HostTrial>> rows;
  for (const int workers : std::set{1, 2, 4, 8, 16, 32, 64, feed.host.workers}) {
    std::vector<HostTrial>& row = rows.emplace_back();
    for (const int depth : std::set{0, 1, 2, 4, 16, feed.host.queue_depth})
      row.push_back({workers, depth, Replay(feed.events, depth, workers)});
  }
  return rows;
}

}  // namespace systola::profiler
