#include "compiler/lower/emit_kernel.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/algorithm/container.h"
#include "compiler/lower/vector_ops.h"
#include "hlo/arithmetic.h"
#include "systolic/instruction_set.h"

namespace systola::compiler {
namespace {

using hlo::Instruction;
using Op = isa::VectorOp;

// A dimension of the kernel: one of the space's, or a run of them that every view steps through
// as one. `innermost` is the one whose strides it takes.
struct KernelDim {
  int64_t size;
  Role role;
  int innermost;
};

std::vector<MapId> MapsInUse(const Group& group) {
  std::vector<MapId> maps;
  for (const Node& node : group.nodes()) {
    const Kind kind = KindOf(*node.instruction);
    if (!node.fused) {
      maps.push_back(node.map);
    } else if (kind == Kind::kIota || kind == Kind::kIndexedRead) {
      maps.push_back(node.address.map);
    }
  }
  for (const Store& store : group.stores()) maps.push_back(store.address.map);
  return maps;
}

std::vector<KernelDim> KernelDims(const Group& group) {
  const IndexSpace& space = group.space();
  const std::vector<MapId> maps = MapsInUse(group);
  Dims order = Sequence(space.rank());
  std::ranges::stable_sort(order, {}, [&](int64_t d) { return space.role(static_cast<int>(d)); });
  std::vector<KernelDim> dims;
  for (const int d : order) {
    const auto continues = [&](MapId id) {
      const Dims& strides = space.map(id).strides;
      return strides[dims.back().innermost] == strides[d] * space.size(d);
    };
    if (dims.empty() || dims.back().role != space.role(d) || !absl::c_all_of(maps, continues)) {
      dims.push_back({1, space.role(d), d});
    }
    dims.back().size *= space.size(d);
    dims.back().innermost = d;
  }
  return dims;
}

ElementType AccumulatorOf(const Instruction& contraction) {
  if (hlo::MultiplyModeOf(contraction) != hlo::MultiplyMode::kGeneric) return ElementType::kF32;
  if (contraction.shape.type == ElementType::kF64) return ElementType::kF64;
  return BitWidth(contraction.shape.type) == 64 ? ElementType::kS64 : ElementType::kS32;
}

class Emitter {
 public:
  Emitter(const hlo::Module& module, const Group& group, BufferLookup buffer_of)
      : module_(module),
        group_(group),
        buffer_of_(buffer_of),
        dims_(KernelDims(group)),
        positions_(group.nodes().size(), -1) {}

  absl::StatusOr<isa::Step> Emit() && {
    AddOrigins();
    if (group_.contraction()) {
      EmitContraction(group_.nodes()[*group_.contraction()]);
    } else {
      isa::Loop& loop = *step_.mutable_loop();
      for (const KernelDim& dim : dims_) loop.add_sizes(dim.size);
      loop.set_ordered_dims(CountOf(Role::kOrdered));
      loop.set_reduced_dims(CountOf(Role::kReduced));
      EmitStores(*loop.mutable_program());
    }
    RETURN_IF_ERROR(failure_);
    return std::move(step_);
  }

 private:
  int CountOf(Role role) const {
    return static_cast<int>(std::ranges::count(dims_, role, &KernelDim::role));
  }

  void AddOrigins() {
    const Instruction* root = group_.stores()[0].address.array;
    const Instruction* chief =
        group_.contraction() ? group_.nodes()[*group_.contraction()].instruction : root;
    AddOrigin(*chief, step_);
    for (const Node& node : group_.nodes()) {
      const Kind kind = KindOf(*node.instruction);
      const bool works =
          kind == Kind::kElementwise || kind == Kind::kReduction || kind == Kind::kIndexedRead;
      if (node.fused && works && node.instruction != chief) AddOrigin(*node.instruction, step_);
    }
  }

  void EmitContraction(const Node& node) {
    const Instruction& instruction = *node.instruction;
    isa::Contraction& contraction = *step_.mutable_contraction();
    for (const KernelDim& dim : dims_) contraction.add_sizes(dim.size);
    contraction.set_batch_dims(CountOf(Role::kBatch));
    contraction.set_m_dims(CountOf(Role::kM));
    contraction.set_n_dims(CountOf(Role::kN));
    const ElementType accumulator = AccumulatorOf(instruction);
    contraction.set_accumulator_type(static_cast<int>(accumulator));
    contraction.set_operand_type(static_cast<int>(
        std::max(instruction.operands[0]->shape.type, instruction.operands[1]->shape.type,
                 [](ElementType a, ElementType b) { return BitWidth(a) < BitWidth(b); })));
    const hlo::MultiplyMode mode = hlo::MultiplyModeOf(instruction);
    contraction.set_passes(mode == hlo::MultiplyMode::kSixPasses     ? 6
                           : mode == hlo::MultiplyMode::kThreePasses ? 3
                                                                     : 1);
    for (int side = 0; side < 2; ++side) {
      VectorWriter writer(side == 0 ? *contraction.mutable_lhs() : *contraction.mutable_rhs());
      int value = ValueOf(node.operands[side], writer);
      if (mode == hlo::MultiplyMode::kGeneric)
        value = writer.Convert(value, instruction.shape.type);
      writer.Add(Op::RESULT, accumulator, writer.Convert(value, accumulator));
    }
    EmitStores(*contraction.mutable_epilogue());
  }

  void EmitStores(isa::VectorProgram& program) {
    VectorWriter writer(program);
    const std::vector<Store>& stores = group_.stores();
    std::vector<int> values;
    for (const Store& store : stores) {
      values.push_back(ValueOf(store.node, writer));
      for (const Address::Index& index : store.address.indices) ValueOf(index.node, writer);
    }
    const Instruction& root = *stores[0].address.array;
    const size_t root_stores = LeafCount(root.shape);
    const bool scatters = root.opcode == hlo::Opcode::kScatter;
    if (scatters) CombineWithOld(root, std::span(values).first(root_stores), writer);
    if (KindOf(root) == Kind::kReduction && root.shape.is_tuple()) {
      absl::c_copy(reduction_results_, values.begin());
    }
    for (size_t i = 0; i < stores.size(); ++i) {
      Access(scatters && i < root_stores ? Op::SCATTER : Op::STORE, writer.TypeOf(values[i]),
             stores[i].address, {values[i]}, writer);
    }
  }

  void CombineWithOld(const Instruction& scatter, std::span<int> updates, VectorWriter& writer) {
    std::vector<int> arguments;
    for (size_t i = 0; i < updates.size(); ++i) {
      arguments.push_back(Access(Op::LOAD, scatter.operands[i]->shape.type,
                                 group_.stores()[i].address, {}, writer));
    }
    arguments.insert(arguments.end(), updates.begin(), updates.end());
    absl::c_copy(Check(writer.Call(module_, scatter, arguments)), updates.begin());
  }

  template <typename T>
  T Check(absl::StatusOr<T> result) {
    failure_.Update(result.status());
    return std::move(result).value_or(T());
  }

  void SetMap(MapId id, isa::View& view) const {
    const IndexMap& map = group_.space().map(id);
    view.set_offset(map.offset);
    for (const KernelDim& dim : dims_) view.add_strides(map.strides[dim.innermost]);
  }

  int Access(Op::Code code, ElementType type, const Address& address, std::vector<int> operands,
             VectorWriter& writer) {
    // Only a gather can have a result and nothing to take it from.
    if (address.array->shape.byte_size() == 0) return writer.Add(Op::CONSTANT, type);
    for (const Address::Index& index : address.indices) {
      operands.push_back(ValueOf(index.node, writer));
    }
    const int position = writer.Add(code, type, operands);
    isa::View& view = writer.ViewOf(position);
    view.set_buffer(buffer_of_(*address.array, address.leaf));
    SetMap(address.map, view);
    for (const Address::Index& index : address.indices) {
      isa::View::Index& added = *view.add_indices();
      added.set_limit(index.limit);
      added.set_stride(index.stride);
    }
    return position;
  }

  // Recursion is bounded by the size of a group.
  int ValueOf(int node, VectorWriter& writer) {
    if (positions_[node] < 0) positions_[node] = Compute(group_.nodes()[node], writer);
    return positions_[node];
  }

  int Compute(const Node& node, VectorWriter& writer) {
    const Instruction& instruction = *node.instruction;
    const ElementType type = instruction.shape.type;
    if (!node.fused)
      return Access(Op::LOAD, type, {.array = &instruction, .map = node.map}, {}, writer);
    const Kind kind = KindOf(instruction);
    if (kind == Kind::kContraction) {
      return writer.Convert(writer.Add(Op::ARGUMENT, AccumulatorOf(instruction)), type);
    }
    std::vector<int> operands;
    for (int operand : node.operands) operands.push_back(ValueOf(operand, writer));
    switch (kind) {
      case Kind::kScalar:
        return writer.Scalar(instruction);
      case Kind::kIota: {
        const bool wide = instruction.shape.element_count() > INT32_MAX;
        const int iota = writer.Add(Op::IOTA, wide ? ElementType::kS64 : ElementType::kS32);
        SetMap(node.address.map, writer.ViewOf(iota));
        return writer.Convert(iota, type);
      }
      case Kind::kIndexedRead:
        return Access(Op::LOAD, type, node.address, {}, writer);
      case Kind::kElementwise:
        return writer.Elementwise(instruction, operands);
      case Kind::kReduction:
        return Reduce(instruction, std::move(operands), writer);
      default:
        return operands[0];
    }
  }

  int Reduce(const Instruction& reduction, std::vector<int> operands, VectorWriter& writer) {
    const int count = static_cast<int>(operands.size()) / 2;
    if (Product(ReductionView(reduction).summed.sizes) == 1) {
      std::ranges::rotate(operands, operands.begin() + count);
      reduction_results_ = Check(writer.Call(module_, reduction, operands));
      return failure_.ok() ? reduction_results_[0] : operands[0];
    }
    isa::Loop& loop = *step_.mutable_loop();
    const int first =
        writer.Add(Op::REDUCE, writer.TypeOf(operands[0]), operands, loop.combiners_size());
    *loop.add_combiners() = Check(CalleeProgram(module_, reduction));
    reduction_results_ = {first};
    for (int i = 1; i < count; ++i) {
      reduction_results_.push_back(
          writer.Add(Op::REDUCE_RESULT, writer.TypeOf(operands[i]), first, i));
    }
    return first;
  }

  const hlo::Module& module_;
  const Group& group_;
  BufferLookup buffer_of_;
  const std::vector<KernelDim> dims_;
  std::vector<int> positions_;
  // Of the reduction emitted last, which for one with several results is the root.
  std::vector<int> reduction_results_;
  isa::Step step_;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<isa::Step> EmitKernel(const hlo::Module& module, const Group& group,
                                     BufferLookup buffer_of) {
  return Emitter(module, group, buffer_of).Emit();
}

isa::Step EmitOpaque(const Group& group, BufferLookup buffer_of) {
  isa::Step step;
  isa::Opaque& opaque = *step.mutable_opaque();
  for (const Instruction* input : InputsOf(group)) {
    *opaque.add_inputs() = isa::MakeArray(buffer_of(*input, 0), input->shape);
  }
  for (const Store& store : group.stores()) {
    const Address& to = store.address;
    *opaque.add_outputs() =
        isa::MakeArray(buffer_of(*to.array, to.leaf), Leaves(to.array->shape)[to.leaf]);
  }
  return step;
}

isa::Step EmitCopy(const Shape& shape, int from, int to) {
  const int64_t bytes = shape.byte_size();
  const bool is_scalar = shape.element_count() == 1 && !IsComplex(shape.type);
  const ElementType word = bytes % 4 == 0 ? ElementType::kU32 : ElementType::kU8;
  const ElementType type = is_scalar && bytes == 2   ? ElementType::kU16
                           : is_scalar && bytes == 8 ? ElementType::kU64
                                                     : word;
  isa::Step step;
  isa::Loop& loop = *step.mutable_loop();
  if (!is_scalar) loop.add_sizes(bytes / ByteWidth(type));
  VectorWriter writer(*loop.mutable_program());
  const int load = writer.Add(Op::LOAD, type);
  const int store = writer.Add(Op::STORE, type, load);
  for (const auto& [position, buffer] : {std::pair(load, from), std::pair(store, to)}) {
    writer.ViewOf(position).set_buffer(buffer);
    if (!is_scalar) writer.ViewOf(position).add_strides(1);
  }
  return step;
}

void AddOrigin(const Instruction& instruction, isa::Step& step) {
  isa::Origin& origin = *step.add_origins();
  origin.set_name(instruction.name());
  origin.set_opcode(Name(instruction.opcode));
  if (instruction.origin == nullptr) return;
  origin.set_line(instruction.origin->line);
  origin.set_op_name(instruction.origin->op_name.view());
  origin.set_source_file(instruction.origin->source_file.view());
  origin.set_source_line(instruction.origin->source_line);
}

}  // namespace systola::compiler
