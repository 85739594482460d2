#pragma once

#include <string_view>
#include <utility>

#include "base/status.h"
#include "nanobind/nanobind.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/set.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/unique_ptr.h"
#include "nanobind/stl/vector.h"

// The module systola._native. systola/_native.pyi says what it holds.
namespace systola::python {

namespace nb = nanobind;

void BindTensors(nb::module_& module);
void BindPrograms(nb::module_& module);
void BindRunners(nb::module_& module);
void BindProfiles(nb::module_& module);

// Names in users' files need not be UTF-8.
nb::str Text(std::string_view bytes);

// Raises systola.Error.
void Check(const absl::Status& status);

template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// In place of nanobind's two, which abort the process if a daemon thread outlives the interpreter.
class ReleasedGil {
 public:
  ~ReleasedGil();

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class HeldGil {
 public:
  HeldGil();
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

template <typename Work>
auto WithoutGil(Work work) {
  const ReleasedGil released;
  return work();
}

}  // namespace systola::python
