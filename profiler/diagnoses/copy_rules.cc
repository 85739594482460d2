#include <numeric>

#include "profiler/diagnoses/rules.h"
#include "profiler/kernels.h"

namespace systola::profiler {
namespace {

// Smaller ones cost only their launch, and are counters and keys that loops pass round.
constexpr int64_t kLeastBytes = 16 << 10;

const isa::View& ViewOf(const isa::Step& copy, int op) {
  return copy.loop().program().ops(op).view();
}

bool KeepsOrder(const isa::Step& copy) {
  return std::ranges::equal(ViewOf(copy, 0).strides(), ViewOf(copy, 1).strides());
}

// A temporary at either end gives way to an argument or a result at the other.
void Remove(std::span<const int> copies, isa::Executable& executable) {
  std::vector<int> homes(executable.buffers_size());
  std::iota(homes.begin(), homes.end(), 0);
  const auto is_temporary = [&](int b) {
    return executable.buffers(b).kind() == isa::Buffer::TEMPORARY;
  };
  for (const int s : copies) {
    int from = ViewOf(executable.steps(s), 0).buffer();
    int to = ViewOf(executable.steps(s), 1).buffer();
    executable.mutable_steps(s)->clear_kind();
    if (is_temporary(from) == is_temporary(to)) continue;
    if (is_temporary(to)) std::swap(from, to);
    homes[from] = to;
    executable.mutable_buffers(from)->set_device_bytes(0);
  }
  for (isa::Step& step : *executable.mutable_steps())
    isa::MapBuffers(step, [&](int buffer, bool) { return homes[buffer]; });
}

}  // namespace

Findings FindCopies(Pricer& pricer) {
  const isa::Executable& executable = pricer.subject().executable();
  Findings findings;
  const auto check = [&](bool keeps_order, const char* title, const char* cause,
                         const char* remedy) {
    const Pricer::Matches copies = pricer.Match([&](const isa::Step& step, const Cost&) {
      return IsCopy(step, executable) && KeepsOrder(step) == keeps_order &&
             executable.buffers(ViewOf(step, 0).buffer()).bytes() >= kLeastBytes;
    });
    if (!pricer.Matters(copies.seconds)) return;
    Saving saving =
        pricer.OfKernels([&](isa::Executable& changed) { Remove(copies.steps, changed); });
    if (!pricer.Matters(saving)) return;
    saving.steps = copies.steps;
    findings.found.push_back(
        {title, absl::StrCat("Nothing is computed in ", pricer.Describe(copies), ". ", cause),
         remedy, saving});
  };
  check(true, "Whole arrays are copied",
        "An array is copied if it is updated or returned while its old value must be kept.",
        "Donate the arguments that are updated or returned (`donate_argnums` in JAX, "
        "`input_output_alias` in HLO), and do not read an array's old value after updating it.");
  check(false, "Transposes did not fuse",
        "A transpose is free inside another kernel, but these have none to join.",
        "Keep these arrays in the order in which they are needed: take the argument transposed, or "
        "return the result as it is.");
  return findings;
}

}  // namespace systola::profiler
