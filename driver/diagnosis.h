#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"
#include "runtime/timeline.h"

// Why a program takes the time and the memory that it does.
namespace systola {

struct Diagnosis {
  // What takes longest: "compute", "memory", "link" or "launch".
  std::string_view bound;
  // The arrays' useful work, over what they could do in the time at their peak for its types.
  double mxu_utilisation = 0;
  double link_seconds = 0;     // While some collective or send is under way.
  double launch_seconds = 0;   // The overheads of the program and of its kernels.
  double scatter_seconds = 0;  // Taking indices in turn, which keeps no unit busy but is compute.
};

Diagnosis Diagnose(const isa::Executable& executable, const Timeline& timeline);

// Per second, for the contraction's types.
double PeakFlopsOf(const isa::Contraction& contraction, const Chip& chip);
// Of the busiest unit that computes.
double ComputeSeconds(const Cost& cost);
double LaunchSeconds(const Cost& kernel, const Chip& chip);

double HbmCapacity(const Chip& chip);
// By how many bytes the peak exceeds the capacity: 0 if the program fits.
double HbmExcess(const isa::Executable& executable);
absl::Status CheckFitsHbm(const isa::Executable& executable);

// The buffers that are in HBM when it holds the most, largest first.
std::vector<const isa::Buffer*> BuffersAtPeak(const isa::Executable& executable);

}  // namespace systola
