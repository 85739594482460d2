#include "driver/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "driver/host_memory.h"
#include "systolic/chip.h"
#include "systolic/cost.h"

namespace systola {
namespace {

bool IsHbmTemporary(const isa::Buffer& buffer) {
  return buffer.kind() == isa::Buffer::TEMPORARY && !buffer.on_chip();
}

int64_t FullestStep(const isa::Executable& executable) {
  std::map<int64_t, double> growth;
  for (const isa::Buffer& buffer : executable.buffers()) {
    if (!IsHbmTemporary(buffer)) continue;
    growth[buffer.first_step()] += static_cast<double>(buffer.device_bytes());
    growth[int64_t{buffer.last_step()} + 1] -= static_cast<double>(buffer.device_bytes());
  }
  int64_t fullest = 0;
  double held = 0;
  double most = 0;
  for (const auto& [step, bytes] : growth) {
    held += bytes;
    if (held <= most) continue;
    most = held;
    fullest = step;
  }
  return fullest;
}

}  // namespace

double PeakFlopsOf(const isa::Contraction& contraction, const Chip& chip) {
  const auto type = static_cast<ElementType>(contraction.operand_type());
  const bool int4 = BitWidth(type) == 4 && chip.int8_rate() == 2 * chip.bf16_rate();
  if (!IsFloat(type)) return PeakFlops(chip, chip.int8_rate() * (int4 ? 2 : 1));
  return PeakFlops(chip, BitWidth(type) <= 8 ? chip.fp8_rate() : chip.bf16_rate());
}

double ComputeSeconds(const Cost& cost) {
  return std::max({cost.array_seconds, cost.vector_seconds, cost.cross_lane_seconds});
}

// A kernel that joins another, or runs on the scalar unit, has less to spare than the overhead.
double LaunchSeconds(const Cost& kernel, const Chip& chip) {
  const double spare = kernel.seconds - std::max(ComputeSeconds(kernel), kernel.hbm_seconds);
  return std::clamp(spare, 0.0, chip.kernel_overhead_us() * 1e-6);
}

Diagnosis Diagnose(const isa::Executable& executable, const Timeline& timeline) {
  const Chip& chip = executable.chip();
  Diagnosis diagnosis{.link_seconds = timeline.device.link_seconds,
                      .launch_seconds = timeline.calls * timeline.overhead.seconds};
  double seconds_at_peak = 0;
  for (int s = 0; s < executable.steps_size(); ++s) {
    const isa::Step& step = executable.steps(s);
    const StepTotals& totals = timeline.steps[s];
    if (!step.has_await())
      diagnosis.launch_seconds += totals.runs * LaunchSeconds(totals.each, chip);
    diagnosis.scatter_seconds += totals.runs * ScatterSeconds(step.loop(), chip);
    if (step.has_contraction()) {
      seconds_at_peak += totals.runs * totals.each.flops / PeakFlopsOf(step.contraction(), chip);
    }
  }
  using Claim = std::pair<double, std::string_view>;
  diagnosis.bound = std::ranges::max({Claim(diagnosis.launch_seconds, "launch"),
                                      Claim(ComputeSeconds(timeline.device), "compute"),
                                      Claim(diagnosis.scatter_seconds, "compute"),
                                      Claim(timeline.device.hbm_seconds, "memory"),
                                      Claim(diagnosis.link_seconds, "link")},
                                     {}, &Claim::first)
                        .second;
  if (seconds_at_peak > 0) diagnosis.mxu_utilisation = seconds_at_peak / timeline.device.seconds;
  return diagnosis;
}

double HbmCapacity(const Chip& chip) { return std::floor(chip.hbm_gib() * 0x1p30); }

double HbmExcess(const isa::Executable& executable) {
  return std::max(static_cast<double>(executable.peak_hbm_bytes()) - HbmCapacity(executable.chip()),
                  0.0);
}

absl::Status CheckFitsHbm(const isa::Executable& executable) {
  if (HbmExcess(executable) == 0) return absl::OkStatus();
  return Error(
      executable.source().file_name(), ": error: it does not fit: it needs ",
      FormatBytes(static_cast<double>(executable.peak_hbm_bytes())), " of HBM, ",
      FormatBytes(HbmExcess(executable)), " more than the ",
      FormatBytes(HbmCapacity(executable.chip())), " of ", executable.chip().name(),
      "\nhint: `systola estimate` lists the largest buffers; --ignore-memory-limit runs it "
      "all the same");
}

std::vector<const isa::Buffer*> BuffersAtPeak(const isa::Executable& executable) {
  const int64_t step = FullestStep(executable);
  std::vector<const isa::Buffer*> alive;
  for (const isa::Buffer& buffer : executable.buffers()) {
    const bool held =
        buffer.kind() != isa::Buffer::TEMPORARY ||
        (!buffer.on_chip() && buffer.first_step() <= step && step <= buffer.last_step());
    if (held && buffer.device_bytes() > 0) alive.push_back(&buffer);
  }
  std::ranges::stable_sort(alive, std::greater(), &isa::Buffer::device_bytes);
  return alive;
}

}  // namespace systola
