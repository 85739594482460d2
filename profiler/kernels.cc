#include "profiler/kernels.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "driver/diagnosis.h"
#include "profiler/json.h"
#include "systolic/accesses.h"
#include "systolic/cost.h"
#include "systolic/listing.h"

namespace systola::profiler {
namespace {

// A loop over whole arrays has one dimension, but the array that it writes shows its shape.
std::optional<std::string_view> ShapeWritten(const isa::Loop& loop,
                                             const isa::Executable& executable) {
  if (loop.sizes_size() != 1 || loop.reduced_dims() > 0) return std::nullopt;
  const isa::VectorOp& store = *loop.program().ops().rbegin();
  const isa::Buffer& buffer = executable.buffers(store.view().buffer());
  const std::string_view label = buffer.label();
  const std::string_view shape = label.substr(label.rfind(' ') + 1);
  const bool is_whole = buffer.bytes() == loop.sizes(0) * ByteWidth(isa::TypeOf(store));
  if (!is_whole || !shape.starts_with(Name(isa::TypeOf(store)))) return std::nullopt;
  return shape;
}

// That of a gather or a scatter, whose result is not the size of its operand.
std::string ShapeMade(const isa::Collective& collective) {
  const bool resizes = collective.kind() == isa::Collective::ALL_GATHER ||
                       collective.kind() == isa::Collective::REDUCE_SCATTER;
  if (!resizes || collective.outputs().empty()) return "";
  return absl::StrCat(collective.outputs_size() > 1 ? ", the first to " : " to ",
                      ToString(isa::ShapeOf(collective.outputs(0))));
}

}  // namespace

Kernels::Kernels(const Subject& subject) {
  const isa::Executable& executable = subject.executable();
  absl::flat_hash_map<int, size_t> collectives;  // By id: its place in `all`.
  for (int s = 0; s < executable.steps_size(); ++s) {
    const isa::Step& step = executable.steps(s);
    const StepTotals& totals = subject.timeline.steps[s];
    owners.push_back(s);
    if (step.has_control() || totals.runs == 0) continue;
    if (step.has_await()) {
      Kernel& collective = all[collectives.at(step.await().id())];
      collective.each.Add(totals.each, 1);
      owners.back() = collective.step;
      continue;
    }
    const bool uses_links = step.has_collective() && isa::UsesLinks(step.collective());
    if (uses_links) collectives[step.collective().id()] = all.size();
    if (!uses_links && totals.each.seconds == 0 && totals.wall_seconds == 0) continue;
    all.push_back({s, totals.each, totals.runs, totals.wall_seconds});
    all.back().is_serial = 2 * ScatterSeconds(step.loop(), subject.chip()) > totals.each.seconds;
    if (step.has_contraction())
      all.back().seconds_at_peak =
          totals.each.flops / PeakFlopsOf(step.contraction(), subject.chip());
  }
  std::ranges::stable_sort(all, std::greater(), &Kernel::device_seconds);
  rows.assign(owners.size(), kUnlisted);
  for (size_t i = 0; i < std::min(all.size(), kMostListed); ++i) rows[all[i].step] = all[i].step;
  for (size_t s = 0; s < rows.size(); ++s) rows[s] = rows[owners[s]];
}

std::string_view BusiestUnit(const Kernel& kernel) {
  const Cost& cost = kernel.each;
  if (kernel.is_serial) return "vector";
  if (cost.link_seconds > 0 || cost.exposed_link_seconds > 0) return "link";
  if (cost.hbm_seconds > ComputeSeconds(cost)) return "hbm";
  return cost.array_seconds > 0 && cost.array_seconds == ComputeSeconds(cost) ? "mxu" : "vector";
}

std::string_view BoundOf(const Kernel& kernel, const Chip& chip) {
  const Cost& cost = kernel.each;
  const std::string_view unit = BusiestUnit(kernel);
  const bool brief = LaunchSeconds(cost, chip) > std::max(ComputeSeconds(cost), cost.hbm_seconds);
  return brief && !kernel.is_serial && unit != "link" ? "launch" : unit;
}

double HbmUtilisation(double bytes, double seconds, const Chip& chip) {
  return Share(bytes, seconds * chip.hbm_gb_per_s() * 1e9);
}

const isa::Origin& ChiefOf(const isa::Step& step) {
  return step.origins().empty() ? isa::Origin::default_instance() : step.origins(0);
}

bool IsCopy(const isa::Step& step, const isa::Executable& executable) {
  const auto& ops = step.loop().program().ops();
  if (ops.size() != 2 || ops[0].code() != isa::VectorOp::LOAD || isa::IsPiece(step)) return false;
  return !step.loop().sizes().empty() && std::ranges::all_of(ops, [&](const isa::VectorOp& op) {
    return isa::IsWhole(op, step.loop()) &&
           executable.buffers(op.view().buffer()).bytes() ==
               Product(step.loop().sizes()) * ByteWidth(isa::TypeOf(op));
  });
}

std::string CategoryOf(const isa::Step& step, const isa::Executable& executable) {
  const std::string& opcode = ChiefOf(step).opcode();
  if (step.has_contraction()) return opcode == "convolution" ? opcode : "matmul";
  if (step.has_opaque()) return "custom call";
  if (!step.has_loop()) return isa::KindName(step);
  if (step.loop().sizes().empty()) return "scalar";
  if (!step.loop().combiners().empty()) return "reduction";
  if (IsCopy(step, executable)) return "copy";
  if (isa::IsPiece(step)) return opcode;
  for (const isa::VectorOp& op : step.loop().program().ops()) {
    if (!op.view().indices().empty() && isa::WritesMemory(op)) return "update";
  }
  return opcode == "gather" ? opcode : "elementwise";
}

std::string TitleOf(const isa::Step& step, const isa::Executable& executable) {
  std::string category = CategoryOf(step, executable);
  if (step.has_loop() && step.loop().sizes().empty()) return category;
  if (const auto shape = ShapeWritten(step.loop(), executable))
    return Clipped(absl::StrCat(category, " ", *shape));
  return Clipped(category + isa::Summary(step).substr(isa::KindName(step).size()) +
                 ShapeMade(step.collective()));
}

}  // namespace systola::profiler
