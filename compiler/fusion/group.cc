#include "compiler/fusion/group.h"

#include "absl/algorithm/container.h"
#include "systolic/instruction_set.h"

namespace systola::compiler {
namespace {

using hlo::Instruction;
using hlo::Opcode;

// Bounds the time to build a kernel and the registers that it needs.
constexpr size_t kMaxNodes = 200;
// A view that a full kernel left out, such as a constant's broadcast, would be stored whole.
constexpr size_t kMaxNodesWithViews = 2 * kMaxNodes;
// Rows that run across memory are held many at a time, so they must be shorter.
constexpr int64_t kMaxWholeColumn = 4096;

bool BelongsTo(Role role, Part part, bool has_contraction) {
  if (part == Part::kLhs) return role != Role::kN;
  if (part == Part::kRhs) return role != Role::kM;
  return !has_contraction || role != Role::kReduced;
}

}  // namespace

int Group::Request(const Instruction* instruction, MapId map, Part part, bool spread) {
  for (int i = static_cast<int>(nodes_.size()) - 1; i >= 0; --i) {
    Node& node = nodes_[i];
    if (node.instruction == instruction && node.part == part &&
        space_.map(node.map) == space_.map(map)) {
      node.spread = node.spread || spread;
      return i;
    }
  }
  nodes_.push_back({instruction, map, part, spread});
  return static_cast<int>(nodes_.size()) - 1;
}

int Group::RequestFor(int user, const Instruction* operand, MapId map, Part part) {
  const Node& node = nodes_[user];
  bool spread = node.spread || KindOf(*node.instruction) == Kind::kReduction;
  for (int d = 0; d < space_.rank(); ++d) {
    spread = spread || (space_.map(map).strides[d] == 0 && space_.map(node.map).strides[d] != 0);
  }
  return Request(operand, map, part, spread);
}

std::optional<Address> Group::Locate(const Instruction* array, const IndexedView& view, MapId map,
                                     std::optional<int> user) {
  const std::optional<MapId> array_map = space_.Compose(map, view.array);
  if (!array_map) return std::nullopt;
  std::vector<MapId> index_maps;
  for (const IndexedView::Index& index : view.indices) {
    const std::optional<MapId> index_map = space_.Compose(map, index.view);
    if (!index_map) return std::nullopt;
    index_maps.push_back(*index_map);
  }
  Address address{.array = array, .map = *array_map};
  for (size_t i = 0; i < index_maps.size(); ++i) {
    const IndexedView::Index& index = view.indices[i];
    const int node = Request(index.values, index_maps[i], user ? nodes_[*user].part : Part::kMain,
                             /*spread=*/true);
    address.indices.push_back({node, index.limit, index.stride});
  }
  return address;
}

bool Group::Fuse(int node) {
  const Kind kind = KindOf(*nodes_[node].instruction);
  const bool adds_nodes = kind != Kind::kScalar && kind != Kind::kIota;
  const bool is_view = kind == Kind::kView || kind == Kind::kReshape;
  if (adds_nodes && nodes_.size() >= (is_view ? kMaxNodesWithViews : kMaxNodes)) return false;
  const bool fused = kind == Kind::kReduction     ? FuseReduction(node)
                     : kind == Kind::kContraction ? FuseContraction(node)
                                                  : FuseOperands(node);
  nodes_[node].fused = fused;
  return fused;
}

bool Group::FuseOperands(int node) {
  const Instruction& instruction = *nodes_[node].instruction;
  const Kind kind = KindOf(instruction);
  std::optional<MapId> map = nodes_[node].map;
  if (kind == Kind::kIndexedRead) {
    const std::optional<Address> address =
        Locate(instruction.operands[0], IndexedViewOf(instruction), *map, node);
    if (address) nodes_[node].address = *address;
    return address.has_value();
  }
  if (kind == Kind::kIota || (kind == Kind::kView && instruction.opcode != Opcode::kCopy)) {
    map = space_.Compose(*map, ViewOf(instruction));
    if (!map) return false;
    nodes_[node].address.map = *map;
  }
  for (const Instruction* operand : instruction.operands) {
    // select and clamp may mix scalars with arrays.
    const MapId operand_map = operand->shape.rank() == 0 ? IndexSpace::kZeroMap : *map;
    const int operand_node = RequestFor(node, operand, operand_map, nodes_[node].part);
    nodes_[node].operands.push_back(operand_node);
  }
  return true;
}

bool Group::FuseReduction(int node) {
  const Instruction& reduction = *nodes_[node].instruction;
  if (contraction_ || !IsPerRow(node)) return false;
  const SummedOperand view = ReductionView(reduction);
  const int64_t length = Product(view.summed.sizes);
  const bool has_rows = !space_.DimsOf(Role::kReduced).empty();
  if (has_rows && space_.SizeOf(space_.DimsOf(Role::kReduced)) != length) return false;
  const std::optional<MapId> kept = space_.Compose(nodes_[node].map, view.kept);
  if (!kept) return false;
  if (!has_rows) space_.AddDimension(length, Role::kReduced);
  const std::optional<MapId> summed = space_.Compose(space_.Counting(Role::kReduced), view.summed);
  if (!summed) return false;
  if (has_rows && nodes_[node].spread) {
    if (space_.DimsOf(Role::kReduced).size() != 1 || length > isa::kMaxWholeRow) return false;
    space_.KeepRowsWhole();
  }
  const MapId map = space_.Sum(*kept, *summed);
  for (size_t i = 0; i < reduction.operands.size(); ++i) {
    const bool is_value = i < reduction.operands.size() / 2;
    const int operand =
        RequestFor(node, reduction.operands[i], is_value ? map : IndexSpace::kZeroMap, Part::kMain);
    nodes_[node].operands.push_back(operand);
  }
  return true;
}

bool Group::FuseContraction(int node) {
  const Instruction& contraction = *nodes_[node].instruction;
  if (contraction_ || std::ssize(space_.DimsOf(Role::kFree)) != space_.rank() ||
      !UniformDims(node).empty()) {
    return false;
  }
  const std::vector<SummedOperand> views = ContractionViews(contraction);
  const std::optional<MapId> kept[] = {space_.Compose(nodes_[node].map, views[0].kept),
                                       space_.Compose(nodes_[node].map, views[1].kept)};
  if (!kept[0] || !kept[1]) return false;
  for (int d = 0; d < space_.rank(); ++d) {
    const bool moves_lhs = space_.map(*kept[0]).strides[d] != 0;
    const bool moves_rhs = space_.map(*kept[1]).strides[d] != 0;
    space_.set_role(d, !moves_rhs ? Role::kM : moves_lhs ? Role::kBatch : Role::kN);
  }
  contraction_ = node;
  const MapId k = space_.AddDimension(Product(views[0].summed.sizes), Role::kReduced);
  for (size_t side = 0; side < 2; ++side) {
    const MapId map = space_.Sum(*kept[side], *space_.Compose(k, views[side].summed));
    const int operand =
        RequestFor(node, contraction.operands[side], map, side == 0 ? Part::kLhs : Part::kRhs);
    nodes_[node].operands.push_back(operand);
  }
  return true;
}

Dims Group::UniformDims(int node) const {
  Dims dims;
  for (int d = 0; d < space_.rank(); ++d) {
    if (space_.map(nodes_[node].map).strides[d] == 0 &&
        BelongsTo(space_.role(d), nodes_[node].part, contraction_.has_value())) {
      dims.push_back(d);
    }
  }
  return dims;
}

bool Group::IsPerRow(int node) const { return UniformDims(node) == space_.DimsOf(Role::kReduced); }

bool Group::WouldNotRepeat(int node, const Traits& traits) {
  // A scatter goes an index at a time, which is no pace for other work.
  if (!space_.DimsOf(Role::kOrdered).empty() || !space_.IsInjective(nodes_[node].map)) return false;
  if (nodes_[node].part != Part::kMain && traits.prologue_ops >= Traits::kCostly) return false;
  const Dims uniform = UniformDims(node);
  if (uniform.empty()) return true;
  const int last = space_.rank() - 1;
  const bool is_suffix =
      uniform.back() == last && uniform.front() + std::ssize(uniform) == last + 1;
  // A value of one lane for each row, which comes from a sum as long as the row: take the row as
  // the kernel's reduced dimension now, so that the value can be stored even before its sum joins.
  const int along = static_cast<int>(uniform[0]);
  if (uniform.size() == 1 && std::ssize(space_.DimsOf(Role::kFree)) == space_.rank() &&
      traits.row_length == space_.size(along) &&
      traits.row_length <= (is_suffix ? isa::kMaxWholeRow : kMaxWholeColumn)) {
    space_.set_role(along, Role::kReduced);
    space_.KeepRowsWhole();
  }
  return is_suffix || (!contraction_ && IsPerRow(node)) ||
         nodes_[node].instruction->shape.element_count() == 1;
}

bool Group::Covers(int node) const {
  const Node& covered = nodes_[node];
  int64_t elements = 1;
  for (int d = 0; d < space_.rank(); ++d) {
    if (space_.map(covered.map).strides[d] != 0) elements *= space_.size(d);
  }
  return covered.part == Part::kMain && elements == covered.instruction->shape.element_count() &&
         (UniformDims(node).empty() || (!contraction_ && IsPerRow(node)));
}

void Group::AlsoStore(int node) {
  stores_.push_back({node, {.array = nodes_[node].instruction, .map = nodes_[node].map}});
}

std::vector<const Instruction*> InputsOf(const Group& group) {
  std::vector<const Instruction*> inputs;
  for (const Node& node : group.nodes()) {
    if (!node.fused) inputs.push_back(node.instruction);
    if (node.address.array != nullptr) inputs.push_back(node.address.array);
  }
  return inputs;
}

}  // namespace systola::compiler
