#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/substitute.h"
#include "base/testing.h"
#include "driver/program.h"
#include "runtime/device.h"
#include "runtime/executor.h"

namespace systola {

inline std::string MatmulText(int64_t m, int64_t k, int64_t n) {
  return absl::Substitute(R"(ENTRY main {
    x = f32[$0,$1] parameter(0)
    w = f32[$1,$2] parameter(1)
    ROOT y = f32[$0,$2] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  })",
                          m, k, n);
}

// A copy that the test may doctor.
inline isa::Executable CompileText(const std::string& text, const CompileOptions& options) {
  return *Must(Program::Compile(Must(ReadModuleText(text, "test.hlo")), options)).executable();
}

inline absl::StatusOr<Outcome> RunOn(HostPlanner engine, const isa::Executable& executable,
                                     std::vector<Tensor> arguments) {
  static Workers workers(2);
  Device device(std::make_shared<isa::Executable>(executable), workers, engine);
  return Execute(device, std::move(arguments), {}, /*time_kernels=*/false);
}

}  // namespace systola
