#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/subject.h"

namespace systola::profiler {

// A row of the table of kernels: a step that did work. A collective includes the wait for it.
struct Kernel {
  int step = 0;  // Also its id.
  Cost each;
  double runs = 0;
  double wall_seconds = 0;
  double seconds_at_peak = 0;  // What the useful work of one run would take the MXUs.
  bool is_serial = false;      // Most of its time goes to taking points in order, as a scatter may.

  double device_seconds() const { return runs * each.seconds; }
};

struct Kernels {
  static constexpr size_t kMostListed = 4000;
  // The id of the one row that stands for all the rest.
  static constexpr int kUnlisted = -1;
  static constexpr const char* kUnlistedName = "(the rest)";

  explicit Kernels(const Subject& subject);

  std::vector<Kernel> all;  // The costliest first.
  // By step: the step of its kernel, and the id of its row.
  std::vector<int> owners;
  std::vector<int> rows;
};

// The busiest unit: "mxu", "vector", "hbm" or "link".
std::string_view BusiestUnit(const Kernel& kernel);
// The same, or "launch" if starting it takes longer.
std::string_view BoundOf(const Kernel& kernel, const Chip& chip);

// Of the peak bandwidth.
double HbmUtilisation(double bytes, double seconds, const Chip& chip);

// The instruction that a step chiefly came from.
const isa::Origin& ChiefOf(const isa::Step& step);
// A loop that only moves a whole array, as it is or transposed.
bool IsCopy(const isa::Step& step, const isa::Executable& executable);
// "matmul", "convolution", "reduction", "elementwise", "copy", "all-reduce" and so on.
std::string CategoryOf(const isa::Step& step, const isa::Executable& executable);
// Its category, and then its sizes.
std::string TitleOf(const isa::Step& step, const isa::Executable& executable);

}  // namespace systola::profiler
