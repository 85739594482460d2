#include "profiler/subject.h"

#include <algorithm>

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
