#include <unistd.h>

#include "base/version.h"
#include "python/native/bindings.h"

namespace systola::python {
namespace {

// An interpreter that is exiting ends a thread that asks for the GIL by unwinding its stack. The
// thread waits here instead, as Python 3.14 has it do.
template <typename Take>
auto OrWaitForExit(Take take) {
  try {
    return take();
  } catch (...) {
    while (true) pause();
  }
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  OrWaitForExit([&] { PyEval_RestoreThread(state_); });
}

HeldGil::HeldGil() : state_(OrWaitForExit(PyGILState_Ensure)) {}

nb::str Text(std::string_view bytes) {
  const auto size = static_cast<Py_ssize_t>(bytes.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), size, "replace"));
}

void Check(const absl::Status& status) {
  if (status.ok()) return;
  const nb::object error = nb::module_::import_("systola._error").attr("from_library");
  const nb::object raised = error(Text(status.message()));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
  throw nb::python_error();
}

}  // namespace systola::python

NB_MODULE(_native, module) {
  // Arrays that JAX holds may outlive the interpreter.
  nanobind::set_leak_warnings(false);
  module.attr("VERSION") = systola::python::Text(systola::kVersion);
  systola::python::BindTensors(module);
  systola::python::BindPrograms(module);
  systola::python::BindRunners(module);
  systola::python::BindProfiles(module);
}
