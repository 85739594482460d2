#pragma once

#include <vector>

#include "infeed/replay.h"

namespace systola::profiler {

struct HostTrial {
  int workers = 0;
  int queue_depth = 0;
  SteadyState steady;
};

// The feed replayed on a grid of hosts, its own among them: a row for each number of workers.
std::vector<std::vector<HostTrial>> SweepHosts(const InfeedReport& feed);

}  // namespace systola::profiler
