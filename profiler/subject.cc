#include "profiler/subject.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace systola::profiler {

HostArrays HostArrays::NotDonated(const isa::Executable& executable) {
  HostArrays arrays;
  std::vector<bool> is_result(executable.buffers_size());
  for (const isa::Array& result : executable.results()) {
    const isa::Buffer& buffer = executable.buffers(result.buffer());
    is_result[result.buffer()] = true;
    if (buffer.kind() != isa::Buffer::PARAMETER)
      arrays.result_bytes += static_cast<double>(buffer.bytes());
  }
  for (const isa::Array& parameter : executable.parameters()) {
    if (!is_result[parameter.buffer()])
      arrays.argument_bytes += static_cast<double>(executable.buffers(parameter.buffer()).bytes());
  }
  return arrays;
}

std::string Reader::Setting(std::string_view flag, std::string_view value) const {
  if (!uses_python) return absl::StrCat(flag, " ", value);
  const std::string_view quote = std::ranges::all_of(value, absl::ascii_isdigit) ? "" : "\"";
  return absl::StrCat(absl::StrReplaceAll(flag.substr(2), {{"-", "_"}}), "=", quote, value, quote);
}

double Subject::steps() const {
  if (!timeline.infeed) return timeline.calls;
  const InfeedReport& feed = *timeline.infeed;
  return static_cast<double>(feed.batches > 0 ? feed.batches : feed.outfeed_batches);
}

double Subject::step_seconds() const {
  return (timeline.infeed ? timeline.infeed->device.seconds : timeline.device.seconds) / steps();
}

double Subject::DeviceSecondsOf(int step) const {
  return timeline.steps[step].runs * timeline.steps[step].each.seconds;
}

}  // namespace systola::profiler
