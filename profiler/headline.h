#pragma once

#include <map>
#include <string>
#include <string_view>

#include "driver/diagnosis.h"
#include "profiler/kernels.h"

namespace systola::profiler {

// The device's time over the whole run, by "mxu", "vector", "hbm", "link" and "launch". Each
// kernel's goes to its busiest unit, but for what it takes to start.
using Split = std::map<std::string_view, double>;
Split SplitOf(const Subject& subject, const Kernels& kernels, const Diagnosis& diagnosis);

struct Headline {
  std::string_view verdict;
  std::string reason;
};

// Of the feed if the device waits for it, and otherwise of the largest part of the split.
Headline HeadlineOf(const Subject& subject, const Kernels& kernels, const Diagnosis& diagnosis);

}  // namespace systola::profiler
