#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/json.h"
#include "profiler/kernels.h"

namespace systola::profiler {

// The parts of an op_name between its slashes, but for those in brackets. JAX's outer `jit(f)` is
// left out, as it names the whole program.
std::vector<std::string> ScopesOf(std::string_view op_name);
// Its scopes or, if it has none, its chief instruction's name.
std::string KernelName(const isa::Step& step);
// With each number as "*", so that the layers of a model fall together.
std::string WithoutNumbers(std::string_view scope);

// Kernels summed in a tree.
struct Grouping {
  Json groups;  // Parents come before their children.
  // In the order of Kernels::all: the group that each is directly in, or -1.
  std::vector<int> members;
};

// `paths` is in the order of Kernels::all. No group has just one child: it is joined with that.
Grouping Group(const std::vector<std::vector<std::string>>& paths, const Kernels& kernels,
               const Subject& subject);

}  // namespace systola::profiler
