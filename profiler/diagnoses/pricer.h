#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "profiler/subject.h"

namespace systola::profiler {

// What a change takes off each step, on the device's clock.
struct Saving {
  double seconds = 0;
  // Off the device's own work. It is more than the above if the device would only wait longer.
  double device_seconds = 0;
  bool is_outside_step = false;  // The step's time never included it.
  std::vector<int> steps;        // Those that gain, the most first.
};

// Prices changed programs, with their loops making the trips that the subject's made. Each trial
// draws on one budget, and saves nothing once that is spent.
class Pricer {
 public:
  explicit Pricer(const Subject& subject) : subject_(subject) {}

  const Subject& subject() const { return subject_; }
  int refused() const { return refused_; }

  // The steps that `matches` picks, the costliest first, and their time.
  struct Matches {
    std::vector<int> steps;
    double seconds = 0;
  };
  Matches Match(absl::FunctionRef<bool(const isa::Step&, const Cost&)> matches) const;
  // Whether that much device time, over the whole run, is worth a diagnosis.
  bool Matters(double seconds) const;
  bool Matters(const Saving& saving) const;
  // "3 kernels, with 42% of the device's time".
  std::string Describe(const Matches& matches) const;

  // `change` keeps the steps in their places. The chip's plan is made again.
  Saving OfKernels(absl::FunctionRef<void(isa::Executable&)> change);
  // `change` edits the inlined HLO, which is compiled again. None if it gives up, or if what it
  // leaves is no valid program.
  std::optional<Saving> OfModule(absl::FunctionRef<bool(hlo::Module&)> change);

 private:
  bool Spend(int64_t work);
  std::vector<double> StepSecondsOf(isa::Executable executable) const;
  void Inline();
  std::optional<double> SecondsOf(hlo::Module module) const;
  Saving OfShare(double share) const;

  const Subject& subject_;
  int64_t spent_ = 0;
  int refused_ = 0;
  // These are made when first needed.
  std::optional<isa::Executable> bare_;  // With no text, and no constant's contents.
  std::vector<double> step_seconds_;
  std::optional<hlo::Module> inlined_;
  std::optional<double> inlined_seconds_;
};

}  // namespace systola::profiler
