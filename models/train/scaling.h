#pragma once

#include <string_view>

#include "models/train/trainer.h"

// How data-parallel training would scale, from shapes alone.
namespace systola::models {

struct ScalingPoint {
  Program program;
  Cost step;                // Of one device, with the host left out.
  double host_seconds = 0;  // For a host to prepare a step's batches for all its devices.
  double step_seconds = 0;  // In a long run, with any wait for the host.
  // Which is busy for longest in a step: "compute", "links" or "host".
  std::string_view limit;
  InfeedReport infeed;
};

// The CPU time that tokenising one device's batch of the built-in text takes here.
double MeasureHostSeconds(const Gpt2Config& config, const Recipe& recipe);

// Of `feeds`, only the settings of the queue count.
absl::StatusOr<ScalingPoint> EstimateTraining(const Gpt2Config& config, const Recipe& recipe,
                                              const CompileOptions& options, const Feeds& feeds,
                                              double host_seconds_per_batch);

}  // namespace systola::models
