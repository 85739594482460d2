#include "profiler/diagnoses/dimensions.h"

#include <algorithm>
#include <numeric>

namespace systola::profiler {
namespace {

using hlo::Instruction;
using hlo::Opcode;
namespace attr = hlo::attr;

int CountDimensions(const Shape& shape) {
  auto count = static_cast<int>(shape.rank());
  for (const Shape& element : shape.elements) count += CountDimensions(element);
  return count;
}

// Whether a dimension of its result is a whole number of its operand's, or the other way round.
bool CutsOrJoins(Opcode opcode) {
  return opcode == Opcode::kSlice || opcode == Opcode::kConcatenate ||
         opcode == Opcode::kAllGather || opcode == Opcode::kReduceScatter;
}

}  // namespace

Dimensions::Dimensions(const hlo::Module& module) {
  for (const auto& computation : module.computations) {
    for (const auto& instruction : computation->instructions) {
      firsts_[instruction.get()] = static_cast<int>(sizes_.size());
      for (const Shape& leaf : Leaves(instruction->shape))
        sizes_.insert(sizes_.end(), leaf.dims.begin(), leaf.dims.end());
    }
  }
  parents_.resize(sizes_.size());
  std::iota(parents_.begin(), parents_.end(), 0);
  for (const auto& computation : module.computations) {
    for (const auto& instruction : computation->instructions) Link(*instruction);
  }
}

int Dimensions::ClassOf(int dimension) {
  while (parents_[dimension] != dimension)
    dimension = parents_[dimension] = parents_[parents_[dimension]];
  return dimension;
}

void Dimensions::Join(int a, int b) {
  if (sizes_[a] == sizes_[b] && sizes_[a] > 1) parents_[ClassOf(a)] = ClassOf(b);
}

// All of `b`, with the part of `a` that starts at `offset`.
void Dimensions::JoinAll(const Instruction& a, int offset, const Instruction& b) {
  for (int d = 0, count = CountDimensions(b.shape); d < count; ++d)
    Join(Of(a, offset + d), Of(b, d));
}

int Dimensions::OffsetIn(const Instruction& tuple, int64_t element) {
  const auto [place, is_new] = tuple_offsets_.try_emplace(&tuple, 1, 0);
  std::vector<int>& offsets = place->second;
  for (size_t i = 0; is_new && i < tuple.shape.elements.size(); ++i)
    offsets.push_back(offsets.back() + CountDimensions(tuple.shape.elements[i]));
  return offsets[element];
}

void Dimensions::Link(const Instruction& instruction) {
  const auto& operands = instruction.operands;
  const Dims& listed = instruction.Get(attr::kDimensions);
  const bool is_tuple = instruction.shape.is_tuple();
  switch (instruction.opcode) {
    case Opcode::kDot:
    case Opcode::kConvolution:
      return LinkContraction(instruction);
    case Opcode::kGather:
    case Opcode::kScatter:
      return LinkIndexing(instruction);
    case Opcode::kReshape:
      return LinkReshape(instruction);
    case Opcode::kWhile:
    case Opcode::kConditional:
      return LinkControl(instruction);
    case Opcode::kGetTupleElement:
      return JoinAll(*operands[0], OffsetIn(*operands[0], instruction.Get(attr::kIndex)),
                     instruction);
    case Opcode::kBroadcast:
      for (size_t d = 0; d < listed.size(); ++d)
        Join(Of(instruction, listed[d]), Of(*operands[0], d));
      return;
    case Opcode::kTranspose:
      for (size_t d = 0; d < listed.size(); ++d)
        Join(Of(instruction, d), Of(*operands[0], listed[d]));
      return;
    case Opcode::kReduce: {
      const Dims kept = OtherDims(operands[0]->shape.rank(), listed);
      for (size_t i = 0; i < operands.size() / 2; ++i) {
        JoinAll(*operands[0], 0, *operands[i]);
        for (size_t d = 0; d < kept.size(); ++d)
          Join(Of(instruction, i * kept.size() + d), Of(*operands[i], kept[d]));
      }
      return;
    }
    default:
      break;
  }
  // Most ops keep each dimension in its place, and one of several operands gives a result for each.
  for (size_t i = 0; i < operands.size(); ++i) {
    const Shape& operand = operands[i]->shape;
    if (is_tuple && operands.size() == 1 && operand == instruction.shape)
      return JoinAll(instruction, 0, *operands[0]);
    if (is_tuple && i >= instruction.shape.elements.size()) return;
    const Shape& result = is_tuple ? instruction.shape.elements[i] : instruction.shape;
    const int offset = is_tuple ? OffsetIn(instruction, static_cast<int64_t>(i)) : 0;
    if (CountDimensions(operand) != CountDimensions(result)) continue;
    JoinAll(instruction, offset, *operands[i]);
    if (instruction.opcode == Opcode::kSort) JoinAll(*operands[0], 0, *operands[i]);
    for (int d = 0; CutsOrJoins(instruction.opcode) && d < operand.rank(); ++d) {
      const auto [least, most] = std::minmax(operand.dims[d], result.dims[d]);
      if (least > 1 && most % least == 0)
        parents_[ClassOf(Of(instruction, offset + d))] = ClassOf(Of(*operands[i], d));
    }
  }
}

void Dimensions::LinkContraction(const Instruction& instruction) {
  const Instruction& lhs = *instruction.operands[0];
  const Instruction& rhs = *instruction.operands[1];
  if (instruction.opcode == Opcode::kConvolution) {
    const hlo::ConvLabels& labels = instruction.Get(attr::kDimLabels);
    Join(Of(instruction, labels.output_batch), Of(lhs, labels.input_batch));
    Join(Of(instruction, labels.output_feature), Of(rhs, labels.kernel_output_feature));
    return Join(Of(lhs, labels.input_feature), Of(rhs, labels.kernel_input_feature));
  }
  const Dims& lhs_batch = instruction.Get(attr::kLhsBatchDims);
  const Dims& rhs_batch = instruction.Get(attr::kRhsBatchDims);
  const Dims& lhs_summed = instruction.Get(attr::kLhsContractingDims);
  const Dims& rhs_summed = instruction.Get(attr::kRhsContractingDims);
  for (size_t i = 0; i < lhs_summed.size(); ++i)
    Join(Of(lhs, lhs_summed[i]), Of(rhs, rhs_summed[i]));
  int next = Of(instruction, 0);
  for (size_t i = 0; i < lhs_batch.size(); ++i) {
    Join(next, Of(lhs, lhs_batch[i]));
    Join(next++, Of(rhs, rhs_batch[i]));
  }
  for (const int64_t d : OtherDims(lhs.shape.rank(), lhs_batch, lhs_summed))
    Join(next++, Of(lhs, d));
  for (const int64_t d : OtherDims(rhs.shape.rank(), rhs_batch, rhs_summed))
    Join(next++, Of(rhs, d));
}

// The slices are a gather's result, or a scatter's updates.
void Dimensions::LinkIndexing(const Instruction& instruction) {
  const bool gathers = instruction.opcode == Opcode::kGather;
  if (!gathers && instruction.operands.size() != 3) return;
  const Instruction& table = *instruction.operands[0];
  const Instruction& indices = *instruction.operands[1];
  const Instruction& slices = gathers ? instruction : *instruction.operands[2];
  if (!gathers) JoinAll(instruction, 0, table);
  const auto get = [&](hlo::Key<Dims> of_gather, hlo::Key<Dims> of_scatter) {
    return instruction.Get(gathers ? of_gather : of_scatter);
  };
  const auto join_each = [&](const Instruction& a, const Dims& of_a, const Instruction& b,
                             const Dims& of_b) {
    for (size_t i = 0; i < std::min(of_a.size(), of_b.size()); ++i)
      Join(Of(a, of_a[i]), Of(b, of_b[i]));
  };
  const Dims window = get(attr::kOffsetDims, attr::kUpdateWindowDims);
  const Dims batching = get(attr::kOperandBatchingDims, attr::kInputBatchingDims);
  const Dims dropped = get(attr::kCollapsedSliceDims, attr::kInsertedWindowDims);
  join_each(slices, window, table, OtherDims(table.shape.rank(), dropped, batching));
  join_each(table, batching, indices,
            get(attr::kStartIndicesBatchingDims, attr::kScatterIndicesBatchingDims));
  Dims listing = Sequence(indices.shape.rank());
  const int64_t vector_dim = instruction.Get(attr::kIndexVectorDim);
  if (vector_dim < indices.shape.rank()) listing.erase(listing.begin() + vector_dim);
  join_each(slices, OtherDims(slices.shape.rank(), window), indices, listing);
}

void Dimensions::LinkReshape(const Instruction& reshape) {
  const Instruction& operand = *reshape.operands[0];
  if (reshape.shape.element_count() == 0) return;
  Regrouping group;
  int64_t taken = 1;
  int64_t given = 1;
  for (int64_t i = 0, o = 0; i < operand.shape.rank() || o < reshape.shape.rank();) {
    const bool takes = i < operand.shape.rank() && (taken <= given || o == reshape.shape.rank());
    const int next = takes ? Of(operand, i++) : Of(reshape, o++);
    if (sizes_[next] == 1) continue;
    (takes ? group.from : group.to).push_back(next);
    (takes ? taken : given) *= sizes_[next];
    if (taken != given) continue;
    if (group.from.size() == 1 && group.to.size() == 1) {
      Join(group.from[0], group.to[0]);
    } else {
      regroupings_.push_back(group);
    }
    group = {};
  }
}

void Dimensions::LinkControl(const Instruction& instruction) {
  const bool loops = instruction.opcode == Opcode::kWhile;
  for (size_t c = 0; c < instruction.callees.size(); ++c) {
    const hlo::Computation& callee = *instruction.callees[c];
    const Instruction& given = *instruction.operands[loops ? 0 : c + 1];
    JoinAll(*callee.Parameters()[0], 0, given);
    if (!loops || c == 1) JoinAll(instruction, 0, *callee.root);
    if (loops) JoinAll(instruction, 0, given);
  }
}

}  // namespace systola::profiler
