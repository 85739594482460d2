#include "compiler/fusion/fuse.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "absl/algorithm/container.h"

namespace systola::compiler {
namespace {

using hlo::Instruction;
using hlo::Opcode;

// Counts up as the walk goes back through the program, so a larger one runs earlier.
using Earliness = int;
constexpr Earliness kNever = -1;

struct Request {
  Group* group;
  int node;
  Earliness earliness;
};

// The operands that a unit takes from memory apart from what its kernels load.
std::span<Instruction* const> DirectInputs(const Unit& unit) {
  const Instruction& instruction = *unit.instruction;
  const Kind kind = KindOf(instruction);
  if (kind == Kind::kStandalone || kind == Kind::kReshape) return instruction.operands;
  const size_t updated = kind == Kind::kUpdate ? LeafCount(instruction.shape) : 0;
  return std::span(instruction.operands).first(updated);
}

class Fuser {
 public:
  explicit Fuser(const hlo::Computation& computation)
      : computation_(computation),
        traits_(FindTraits(computation)),
        requests_(traits_.size()),
        needed_by_(traits_.size(), kNever) {}

  std::vector<Unit> Run() && {
    needed_by_[computation_.root->id] = 0;
    for (const auto& instruction : std::views::reverse(computation_.instructions)) {
      Visit(*instruction);
    }
    return {std::make_move_iterator(units_.begin()), std::make_move_iterator(units_.end())};
  }

 private:
  void Visit(const Instruction& instruction) {
    const Kind kind = KindOf(instruction);
    const std::vector<Request> requests = std::move(requests_[instruction.id]);
    if (IsFree(instruction, kind) || WidensForSeveral(instruction, requests)) {
      for (const Request& request : requests) {
        if (!TryFuse(request)) Need(&instruction, request.earliness);
      }
    } else if (!requests.empty()) {
      if (JoinEarliest(instruction, kind, requests)) return;
      for (const Request& request : requests) Need(&instruction, request.earliness);
    }
    if (needed_by_[instruction.id] != kNever || kind == Kind::kStandalone) {
      StartUnit(instruction, kind);
    }
  }

  // A part of an array that is about to be updated in place must be read before that, on its own.
  bool ReadsOverwrittenArray(const Instruction& instruction, Kind kind) const {
    if (kind != Kind::kView && kind != Kind::kIndexedRead) return false;
    const Instruction* source = BeforeReshapes(instruction.operands[0]);
    return traits_[source->id].overwritten &&
           instruction.shape.element_count() < source->shape.element_count();
  }

  // Whether to do it again in every kernel that asks.
  bool IsFree(const Instruction& instruction, Kind kind) const {
    if (ReadsOverwrittenArray(instruction, kind)) return false;
    return kind == Kind::kReshape || kind == Kind::kView ||
           (kind == Kind::kIndexedRead && instruction.opcode == Opcode::kDynamicSlice) ||
           traits_[instruction.id].generator_ops < Traits::kCostly;
  }

  // Each kernel had better read the narrow array, which is there anyway, than a wide copy of it.
  bool WidensForSeveral(const Instruction& instruction,
                        const std::vector<Request>& requests) const {
    if (instruction.opcode != Opcode::kConvert || needed_by_[instruction.id] != kNever)
      return false;
    const Instruction& narrow = *instruction.operands[0];
    const auto is_elsewhere = [&](const Request& each) { return each.group != requests[0].group; };
    return traits_[narrow.id].stored_anyway &&
           ByteWidth(narrow.shape.type) < ByteWidth(instruction.shape.type) &&
           absl::c_any_of(requests, is_elsewhere);
  }

  bool JoinEarliest(const Instruction& instruction, Kind kind,
                    const std::vector<Request>& requests) {
    const bool can_join = kind == Kind::kElementwise || kind == Kind::kReduction ||
                          kind == Kind::kContraction || kind == Kind::kIndexedRead;
    if (!can_join || ReadsOverwrittenArray(instruction, kind)) return false;
    const Request& first = *std::ranges::max_element(requests, {}, &Request::earliness);
    Group& group = *first.group;
    const auto in_first = [&](const Request& request) { return request.group == &group; };
    if (absl::c_count_if(requests, in_first) > 1 || needed_by_[instruction.id] >= first.earliness ||
        !group.WouldNotRepeat(first.node, traits_[instruction.id])) {
      return false;
    }
    const bool others_need_it = requests.size() > 1 || needed_by_[instruction.id] != kNever;
    if ((others_need_it && !group.Covers(first.node)) || !TryFuse(first)) return false;
    if (others_need_it) group.AlsoStore(first.node);
    return true;
  }

  bool TryFuse(const Request& request) {
    const size_t known = request.group->nodes().size();
    if (!request.group->Fuse(request.node)) return false;
    NeedIndexedArray(request);
    PassOnRequests(*request.group, known, request.earliness);
    return true;
  }

  void NeedIndexedArray(const Request& fused) {
    const Instruction* array = fused.group->nodes()[fused.node].address.array;
    if (array != nullptr) Need(array, fused.earliness);
  }

  void PassOnRequests(Group& group, size_t first_node, Earliness earliness) {
    for (int i = static_cast<int>(first_node); i < std::ssize(group.nodes()); ++i) {
      const Request request{&group, i, earliness};
      if (group.nodes()[i].fused) {
        NeedIndexedArray(request);
      } else {
        requests_[group.nodes()[i].instruction->id].push_back(request);
      }
    }
  }

  void Need(const Instruction* instruction, Earliness by) {
    needed_by_[instruction->id] = std::max(needed_by_[instruction->id], by);
  }

  void StartUnit(const Instruction& instruction, Kind kind) {
    Unit& unit = units_.emplace_front(&instruction);
    const bool has_kernels =
        kind != Kind::kStandalone && kind != Kind::kReshape && kind != Kind::kScalar;
    if (has_kernels) unit.groups = Group::StartAll(instruction);
    for (Group& group : std::views::reverse(unit.groups)) PassOnRequests(group, 0, ++clock_);
    // A reshape only names its operand's memory, so it is needed no sooner than its own users run.
    const Earliness by = kind == Kind::kReshape ? needed_by_[instruction.id] : ++clock_;
    for (const Instruction* operand : DirectInputs(unit)) Need(operand, by);
  }

  const hlo::Computation& computation_;
  const std::vector<Traits> traits_;
  std::vector<std::vector<Request>> requests_;
  // The earliest reader that takes the instruction from memory.
  std::vector<Earliness> needed_by_;
  Earliness clock_ = 0;
  std::deque<Unit> units_;
};

}  // namespace

std::vector<const Instruction*> OutputsOf(const Unit& unit) {
  std::vector<const Instruction*> outputs = {unit.instruction};
  for (const Group& group : unit.groups) {
    for (const Store& store : group.stores()) {
      if (store.address.array != unit.instruction) outputs.push_back(store.address.array);
    }
  }
  return outputs;
}

std::vector<const Instruction*> InputsOf(const Unit& unit) {
  const std::span<Instruction* const> direct = DirectInputs(unit);
  std::vector<const Instruction*> inputs(direct.begin(), direct.end());
  for (const Group& group : unit.groups) absl::c_copy(InputsOf(group), std::back_inserter(inputs));
  std::ranges::sort(inputs, {}, &Instruction::id);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  return inputs;
}

std::vector<Unit> Fuse(const hlo::Computation& computation) { return Fuser(computation).Run(); }

}  // namespace systola::compiler
