#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "driver/diagnosis.h"
#include "profiler/views.h"

namespace systola::profiler {
namespace {

constexpr size_t kMostPoints = 2000;
constexpr size_t kMostTensors = 500;

// Through the program once, with one trip of each loop. Neighbours are thinned to their fullest.
void AddCourse(const Subject& subject, const Kernels& kernels, double fixed, Json& memory) {
  const isa::Executable& executable = subject.executable();
  const int steps = executable.steps_size();
  std::vector<std::array<double, 2>> growth(steps + 1);  // In HBM, and on the chip.
  for (const isa::Buffer& buffer : executable.buffers()) {
    if (buffer.kind() != isa::Buffer::TEMPORARY) continue;
    const auto bytes = static_cast<double>(buffer.device_bytes());
    growth[std::clamp(buffer.first_step(), 0, steps)][buffer.on_chip()] += bytes;
    growth[std::clamp(buffer.last_step(), -1, steps - 1) + 1][buffer.on_chip()] -= bytes;
  }
  const int stride = static_cast<int>(CeilDiv(std::max(steps, 1), kMostPoints));
  Json points = Json::array();
  double now = 0;
  double in_hbm = fixed;
  double on_chip = 0;
  double most = -1;
  for (int s = 0; s < steps; ++s) {
    in_hbm += growth[s][0];
    on_chip += growth[s][1];
    if (s % stride == 0) points.push_back({{"device_seconds", now}, {"hbm_bytes", -1}});
    Json& point = points.back();
    if (in_hbm > point["hbm_bytes"].get<double>()) {
      point["hbm_bytes"] = in_hbm;
      point["on_chip_bytes"] = on_chip;
      point["kernel"] = kernels.rows[s];
    }
    if (in_hbm > most) memory["peak_point"] = points.size() - 1;
    most = std::max(most, in_hbm);
    const StepTotals& totals = subject.timeline.steps[s];
    if (totals.runs > 0) now += totals.each.seconds;
  }
  memory["device_seconds"] = now;
  memory["points"] = std::move(points);
}

}  // namespace

void AddMemory(const Subject& subject, const Kernels& kernels, Json& profile) {
  const isa::Executable& executable = subject.executable();
  const auto peak = static_cast<double>(executable.peak_hbm_bytes());
  const std::vector<const isa::Buffer*> alive = BuffersAtPeak(executable);
  std::array<double, isa::Buffer::Kind_ARRAYSIZE> by_kind = {};
  double held = 0;
  double all_padding = 0;
  Json tensors = Json::array();
  for (const isa::Buffer* buffer : alive) {
    const auto bytes = static_cast<double>(buffer->device_bytes());
    const double padding = std::max(bytes - static_cast<double>(buffer->bytes()), 0.0);
    by_kind[buffer->kind()] += bytes;
    held += bytes;
    all_padding += padding;
    if (tensors.size() == kMostTensors) continue;
    const std::string_view label = buffer->label();
    const size_t space = label.rfind(' ');
    tensors.push_back({{"tensor", Clipped(label.substr(0, space))},
                       {"shape", Clipped(label.substr(space + 1))},
                       {"kind", absl::AsciiStrToLower(isa::Buffer::Kind_Name(buffer->kind()))},
                       {"bytes", bytes},
                       {"share", Brief(Share(bytes, peak))},
                       {"padding_bytes", padding},
                       {"padding_share", Brief(padding / bytes)}});
  }
  Json parts = Json::array();
  const auto add = [&](std::string_view part, std::string_view unit, double bytes) {
    if (bytes > 0)
      parts.push_back({{"part", part}, {"unit", unit}, {"bytes", bytes}, {"share", bytes / peak}});
  };
  add("Arguments", "mxu", by_kind[isa::Buffer::PARAMETER]);
  add("Results", "vector", by_kind[isa::Buffer::RESULT]);
  add("Constants", "link", by_kind[isa::Buffer::CONSTANT]);
  add("Temporaries", "hbm", by_kind[isa::Buffer::TEMPORARY]);
  add("Gaps between temporaries", "launch", peak - held);

  const double fixed = held - by_kind[isa::Buffer::TEMPORARY];
  Json memory = {{"share_of_capacity", Share(peak, HbmCapacity(subject.chip()))},
                 {"fixed_bytes", fixed},
                 {"padding_bytes", all_padding},
                 {"padding_share", Share(all_padding, peak)},
                 {"tensors_alive", alive.size()}};
  memory["parts"] = std::move(parts);
  memory["tensors"] = std::move(tensors);
  AddCourse(subject, kernels, fixed, memory);
  profile["memory"] = std::move(memory);
}

}  // namespace systola::profiler
