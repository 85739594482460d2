#pragma once

#include <string>
#include <vector>

#include "cli/options.h"
#include "driver/program.h"
#include "infeed/feeds.h"
#include "models/train/recipe.h"

namespace systola::cli {

// The form of `systola overlap` that takes GPT-2's training in place of a PROGRAM.
class OverlapTraining {
 public:
  void AddFlags(Flags& flags);

  // The training loop. If there is data, `feeds` gets one device's pipeline. No weight is read or
  // fetched.
  absl::StatusOr<Program> Open(const Options& options, Feeds& feeds);

  std::vector<std::string> Inputs() const;
  // After Open.
  double tokens_per_step() const { return tokens_per_step_; }
  const std::string& description() const { return description_; }

 private:
  std::string model_;
  std::string tokenizer_;
  models::Recipe recipe_;
  double tokens_per_step_ = 0;
  std::string description_;
};

}  // namespace systola::cli
