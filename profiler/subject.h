#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "driver/program.h"

namespace systola::profiler {

// What the host sends to one device at each call of a program, and takes back.
struct HostArrays {
  // The arguments and results that are not updated in place.
  static HostArrays NotDonated(const isa::Executable& executable);

  double argument_bytes = 0;
  double result_bytes = 0;
  std::string caveat;  // What is not known, and so not counted.
};

// Who reads the profile. A remedy names only the settings that they have.
struct Reader {
  // As they would write it: `--queue-depth 2`, or `queue_depth=2`.
  std::string Setting(std::string_view flag, std::string_view value) const;

  bool uses_python = false;
  std::set<std::string> flags;  // Of those that only some commands have.
};

// What a profile is made from.
struct Subject {
  const isa::Executable& executable() const { return *program.executable(); }
  const Chip& chip() const { return executable().chip(); }
  // A step is one batch of the feed or, if there is none, one call.
  double steps() const;
  // On the device's clock, with any wait for the host.
  double step_seconds() const;
  double DeviceSecondsOf(int step) const;

  std::string title;
  Program program;
  Timeline timeline;
  double tokens_per_step = 0;  // Over all devices; 0 if it has none.
  HostArrays host_arrays;
  std::vector<std::string> notes;  // What the figures assume or leave out.
  Reader reader;
};

}  // namespace systola::profiler
