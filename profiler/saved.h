#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace systola::profiler {

// What a comparison needs of a saved profile. Times are for one step.
struct SavedProfile {
  struct Kernel {
    std::string name;
    std::string kernel;
    std::string category;
    double device_seconds = 0;
    double wall_seconds = 0;
  };
  struct Part {
    std::string name;
    std::string unit;
    double device_seconds = 0;
  };
  struct Diagnosis {
    std::string title;
    double saving_seconds = 0;
    double saving_share = 0;
    double device_saving_seconds = 0;
    bool is_outside_step = false;
    bool is_masked = false;
  };

  // From a page or from JSON, of this release or an earlier one.
  static absl::StatusOr<SavedProfile> Read(const std::string& path);

  std::string path;
  std::string title;
  std::string chip;
  std::string verdict;
  bool is_fed = false;  // Whether a step is a batch of the feed, and not a call.
  bool lists_every_kernel = true;
  double device_seconds = 0;
  std::optional<double> wall_seconds;
  std::optional<double> device_tokens_per_second;
  std::optional<double> wall_tokens_per_second;
  double mxu_utilisation = 0;
  double hbm_bytes = 0;
  double peak_hbm_bytes = 0;
  std::vector<Part> split;
  std::vector<Kernel> kernels;
  std::vector<Diagnosis> diagnoses;
};

}  // namespace systola::profiler
