#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/train/checkpoint_folder.h"

namespace systola::models {

struct StepReport {
  int64_t step = 0;  // From 1.
  StepMetrics metrics;
  // Of this step. The device's leaves the host out.
  Elapsed elapsed;
  int64_t queued = 0;
};

struct Validation {
  int64_t step = 0;
  double loss = 0;
};

// Nothing here changes the weights' bits.
struct TrainOptions {
  std::string output;  // Empty for a run that saves nothing.
  int64_t steps_per_loop = kStepsPerLoop;
  int data_workers = 1;
  bool accept_changed_data = false;
  SessionOptions session;
  Feeds feeds;  // With no source or sink.

  std::function<void()> on_ready;  // Just before the first step.
  // The next two are called on the host's threads.
  std::function<bool()> should_stop;
  std::function<void(const StepReport&)> on_step;
  std::function<void(const Validation&)> on_validation;
};

struct TrainResult {
  int64_t first_step = 0;  // From 1.
  std::vector<double> losses;
  std::vector<Validation> validations;
  int64_t saved_step = 0;  // 0 if there is no checkpoint.
  // Of the steps, without validation and saving.
  Timeline timeline;
  std::optional<Program> program;  // None if there was no step to do.
};

// From `start` to its recipe's last step or, soon after `should_stop`, to an earlier one; it saves
// at either, and before it reports bad data. A step that is not finite is an error, and is never
// saved. Every rank of a pod calls it, and the first saves.
absl::StatusOr<TrainResult> Train(Snapshot start, const TrainOptions& options);

}  // namespace systola::models
