#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "driver/diagnosis.h"
#include "driver/host_memory.h"
#include "profiler/diagnoses/retype.h"
#include "profiler/diagnoses/rules.h"
#include "profiler/json.h"
#include "systolic/chip.h"

namespace systola::profiler {
namespace {

using enum ElementType;
using Types = std::vector<ElementType>;

// Arrays any smaller are scalars, biases and statistics, which are left as they are.
constexpr int64_t kLeastBytes = 16 << 10;

bool WaitsForHbm(const isa::Step& step, const Cost& cost) {
  return (step.has_loop() || step.has_contraction()) && cost.hbm_seconds > ComputeSeconds(cost) &&
         2 * cost.hbm_seconds > cost.seconds;
}

// The state that a program updates in place, such as an optimiser's, may need its bits.
Types InBf16(const isa::Executable& executable, bool state_too) {
  const Types before = TypesOfBuffers(executable);
  Types types = before;
  for (int b = 0; b < executable.buffers_size(); ++b) {
    if (types[b] == kF32 && executable.buffers(b).bytes() >= kLeastBytes) types[b] = kBf16;
  }
  for (const isa::Array& result : executable.results()) {
    if (!state_too && executable.buffers(result.buffer()).kind() == isa::Buffer::PARAMETER)
      types[result.buffer()] = before[result.buffer()];
  }
  return types;
}

// The largest input of each contraction, if that is a float argument which nothing writes.
Types WithInt8Arguments(const isa::Executable& executable, std::span<const int> steps) {
  Types types = TypesOfBuffers(executable);
  std::vector<bool> is_result(types.size());
  for (const isa::Array& result : executable.results()) is_result[result.buffer()] = true;
  for (const int s : steps) {
    const isa::Contraction& contraction = executable.steps(s).contraction();
    std::pair<int64_t, int> largest = {0, -1};
    for (const isa::VectorProgram* operand : {&contraction.lhs(), &contraction.rhs()}) {
      for (const isa::VectorOp& op : operand->ops()) {
        const int b = op.view().buffer();
        if (op.code() == isa::VectorOp::LOAD)
          largest = std::max(largest, {executable.buffers(b).bytes(), b});
      }
    }
    const int b = largest.second;
    if (b >= 0 && executable.buffers(b).kind() == isa::Buffer::PARAMETER && !is_result[b] &&
        IsFloat(types[b]) && ByteWidth(types[b]) > 1) {
      types[b] = kS8;
    }
  }
  return types;
}

// The compiler keeps some temporaries in f32 whatever the program says, as inside a batch norm, so
// narrower buffers save no more than the program does when it is compiled again with no f32.
Saving OfBf16(const Types& types, Pricer& pricer) {
  Saving saving = pricer.OfKernels([&](isa::Executable& each) { StoreAs(types, each); });
  if (!pricer.Matters(saving)) return saving;
  const std::optional<Saving> most = pricer.OfModule([](hlo::Module& module) {
    NarrowF32(module);
    return true;
  });
  if (most && most->device_seconds < saving.device_seconds) {
    saving.seconds = most->seconds;
    saving.device_seconds = most->device_seconds;
  }
  return saving;
}

// The names and shapes of the largest buffers whose types differ.
std::string Differing(const Types& a, const Types& b, const isa::Executable& executable) {
  constexpr size_t kNamed = 3;
  std::vector<const isa::Buffer*> buffers;
  for (int i = 0; i < executable.buffers_size(); ++i) {
    if (a[i] != b[i]) buffers.push_back(&executable.buffers(i));
  }
  std::ranges::stable_sort(buffers, std::greater(), &isa::Buffer::bytes);
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(buffers.size(), kNamed); ++i)
    names.push_back(absl::StrCat("`", Clipped(buffers[i]->label()), "`"));
  const size_t more = buffers.size() - names.size();
  return absl::StrCat(absl::StrJoin(names, ", "),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "");
}

// A diagnosis lists the kernels that its evidence counts. Gives a sentence about the others.
std::string ListOnly(const Pricer::Matches& counted, Saving& saving) {
  const std::set<int> steps(counted.steps.begin(), counted.steps.end());
  const auto others =
      std::ranges::count_if(saving.steps, [&](int s) { return !steps.contains(s); });
  saving.steps = counted.steps;
  if (others == 0) return "";
  return absl::StrCat(" The saving includes that in ", others,
                      others == 1 ? " other kernel." : " other kernels.");
}

std::string IntensityOf(const Pricer& pricer, const Pricer::Matches& waiting) {
  const Subject& subject = pricer.subject();
  const Chip& chip = subject.chip();
  Cost cost;
  for (const int s : waiting.steps)
    cost.Add(subject.timeline.steps[s].each, subject.timeline.steps[s].runs);
  return absl::StrFormat(
      "HBM is the limit in %s. They move %s, and do %.3g MXU FLOPs for each byte; the chip needs "
      "%.0f to keep its MXUs busy.",
      pricer.Describe(waiting), FormatBytes(cost.hbm_bytes / subject.steps()),
      Share(cost.flops, cost.hbm_bytes),
      PeakFlops(chip, chip.bf16_rate()) / (chip.hbm_gb_per_s() * 1e9));
}

}  // namespace

Findings FindLowIntensity(Pricer& pricer) {
  constexpr double kLeastShare = 0.1;
  const isa::Executable& executable = pricer.subject().executable();
  const Pricer::Matches waiting = pricer.Match(WaitsForHbm);
  if (Share(waiting.seconds, pricer.subject().timeline.device.seconds) < kLeastShare) return {};
  const Types before = TypesOfBuffers(executable);
  const Types but_state = InBf16(executable, /*state_too=*/false);
  const Types all = InBf16(executable, /*state_too=*/true);
  const Types int8 = WithInt8Arguments(executable, waiting.steps);
  // The mildest first. Nothing in a program tells weights from activations, so they are named.
  const std::pair<Types, std::string> remedies[] = {
      {but_state == all ? before : but_state,
       absl::StrCat("Store the large f32 arrays as bf16, except those updated in place: ",
                    Differing(but_state, all, executable), ".")},
      {all, "Store the large f32 arrays as bf16."},
      {int8, absl::StrCat("Store the largest argument of each such matmul as int8, and convert it "
                          "where it is used: ",
                          Differing(int8, before, executable), ".")}};
  const bool may_quantize = pricer.subject().reader.flags.contains("--quantize");
  for (const auto& [types, remedy] : remedies) {
    if (types == before) continue;
    Saving saving = types == all || types == but_state
                        ? OfBf16(types, pricer)
                        : pricer.OfKernels([&](isa::Executable& each) { StoreAs(types, each); });
    if (!pricer.Matters(saving)) continue;
    const std::string others = ListOnly(waiting, saving);
    return {{{"Low arithmetic intensity", IntensityOf(pricer, waiting) + others,
              absl::StrCat(
                  remedy, " Then check the accuracy.",
                  may_quantize ? " `--quantize int8` stores the weights in a byte each, and "
                                 "measures both effects."
                               : "",
                  " Where the bytes are weights, a larger batch also does more work for each."),
              saving}}};
  }
  return {.remark = absl::StrCat("HBM is the limit in ", pricer.Describe(waiting),
                                 ", but neither bf16 arrays nor int8 arguments would help.")};
}

Findings FindExtraPasses(Pricer& pricer) {
  const Pricer::Matches found = pricer.Match(
      [](const isa::Step& step, const Cost&) { return step.contraction().passes() > 1; });
  if (!pricer.Matters(found.seconds)) return {};
  Saving saving = pricer.OfKernels([](isa::Executable& executable) {
    for (isa::Step& step : *executable.mutable_steps()) {
      if (step.has_contraction()) step.mutable_contraction()->set_passes(1);
    }
  });
  if (!pricer.Matters(saving)) return {};
  const std::string others = ListOnly(found, saving);
  const Subject& subject = pricer.subject();
  const std::string_view use = subject.executable().source().precision() == 0 ? "Use"
                               : subject.reader.uses_python ? "Leave out `precision=`, and use"
                                                            : "Leave out `--precision`, and use";
  return {{{"High precision takes extra passes",
            absl::StrFormat("The MXUs multiply in bf16, so high and highest precision take 3 and 6 "
                            "passes. That applies to %s.%s",
                            pricer.Describe(found), others),
            absl::StrCat(use,
                         " the default precision in these matmuls. `systola run --compare` shows "
                         "which of them need more."),
            saving}}};
}

Findings FindWideTypes(Pricer& pricer) {
  const Pricer::Matches found =
      pricer.Match([](const isa::Step& step, const Cost&) { return Emulates64Bits(step); });
  if (!pricer.Matters(found.seconds)) return {};
  Saving saving = pricer.OfKernels(Narrow64Bits);
  if (!pricer.Matters(saving)) return {};
  const std::string others = ListOnly(found, saving);
  return {{{"64-bit types are emulated",
            absl::StrFormat("The chip has no 64-bit hardware, so each such op takes several. They "
                            "are in %s.%s",
                            pricer.Describe(found), others),
            "Use f32, s32 and u32. In JAX, leave `jax_enable_x64` off; in PyTorch, cast indices to "
            "`torch.int32`.",
            saving}}};
}

}  // namespace systola::profiler
