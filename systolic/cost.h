#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "systolic/demand.h"
#include "systolic/instruction_set.h"

// The clock: what one run of a step takes on the chip, from its shapes and its plan alone.
// docs/timing.md has the method.
namespace systola {

// The ways out of a device: along the axes of its slice, to the other devices of its chip, and to
// other slices.
inline constexpr std::array<std::string_view, 5> kLinkNames = {"x", "y", "z", "cores", "slices"};
using PerLink = std::array<double, kLinkNames.size()>;

struct Cost {
  double seconds = 0;
  // How long each unit is busy. For the most part they work at the same time.
  double array_seconds = 0;
  double vector_seconds = 0;
  double cross_lane_seconds = 0;
  double hbm_seconds = 0;

  double array_cycles = 0;
  double hbm_bytes = 0;
  double flops = 0;  // The array's useful ones, counting one pass.

  // How long some collective is under way, and the part of `seconds` that is spent waiting for one.
  // The difference is hidden behind other work.
  double link_seconds = 0;
  double exposed_link_seconds = 0;
  PerLink link_bytes = {};  // What a device sends.

  void Add(const Cost& other, double times);
};

// A contraction, reduced to what its cost depends on, so that a tiler can try many plans.
class ContractionCost {
 public:
  ContractionCost(const isa::Contraction& contraction, const isa::Executable& executable);

  const isa::ContractionAxes& axes() const { return axes_; }
  Cost Of(const isa::Plan& plan) const;

 private:
  const Chip& chip_;
  isa::ContractionAxes axes_;
  int passes_;
  double steps_per_cycle_;
  Demand lhs_;
  Demand rhs_;
  Demand epilogue_;
};

// A collective and its Await cost nothing by themselves: the timeline prices them among the steps
// that they overlap.
Cost CostOf(const isa::Step& step, const isa::Executable& executable);

// The part of a loop's cost in which it takes a scatter's indices in turn; 0 for other loops.
double ScatterSeconds(const isa::Loop& loop, const Chip& chip);

// What a program pays once, whatever its steps.
Cost ProgramCost(const Chip& chip);

// Whether the step is charged for 64-bit arithmetic, which the chip has no hardware for.
bool Emulates64Bits(const isa::Step& step);

}  // namespace systola
