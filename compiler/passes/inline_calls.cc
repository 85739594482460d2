#include "compiler/passes/inline_calls.h"

#include <algorithm>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "hlo/rewrite.h"

namespace systola::compiler {
namespace {

using hlo::Builder;
using hlo::Computation;
using hlo::Instruction;
using hlo::Value;
using hlo::Values;
using enum hlo::Opcode;

bool IsCall(const Instruction& instruction) {
  return instruction.opcode == kCall || instruction.opcode == kFusion ||
         instruction.opcode == kAsyncStart;
}

// The computations to inline into. The others are only copied from, which keeps the work in
// proportion to the result however deep the calls nest. A map's callee is among them, so that it is
// flat by the time the map looks at it.
absl::flat_hash_set<const Computation*> Destinations(const hlo::Module& module) {
  absl::flat_hash_set<const Computation*> destinations = {module.entry};
  for (const auto& computation : module.computations) {
    for (const auto& instruction : computation->instructions) {
      if (IsCall(*instruction)) continue;
      destinations.insert(instruction->callees.begin(), instruction->callees.end());
    }
  }
  return destinations;
}

absl::Status CheckGrowth(const hlo::Module& module,
                         const absl::flat_hash_set<const Computation*>& destinations) {
  int64_t room = kMaxInlinedInstructions;
  for (const auto& computation : module.computations) room += computation->instructions.size();
  absl::flat_hash_map<const Computation*, int64_t> sizes;
  for (const auto& computation : module.computations) {
    int64_t size = 0;
    for (const auto& instruction : computation->instructions) {
      const bool is_inlined = IsCall(*instruction) || instruction->opcode == kMap;
      size += 1 + (is_inlined ? sizes[instruction->callees[0]] : 0);
      if (size <= room) continue;
      return module.ErrorAt(*instruction,
                            absl::StrCat("inlining calls would add more than ",
                                         kMaxInlinedInstructions, " instructions"),
                            "write repeated calls as a while loop, such as jax.lax.scan makes");
    }
    sizes[computation.get()] = size;
    if (destinations.contains(computation.get())) room -= size;
  }
  return absl::OkStatus();
}

// The value of the callee's root, with `copy` making each instruction but the parameters.
Value Replay(const Computation& callee, const Values& arguments,
             absl::FunctionRef<Value(const Instruction&, const Values&)> copy) {
  Values values;
  values.reserve(callee.instructions.size());
  Values operands;
  for (const auto& instruction : callee.instructions) {
    operands.clear();
    for (const Instruction* operand : instruction->operands) {
      operands.push_back(values[operand->id]);
    }
    values.push_back(instruction->opcode == kParameter
                         ? arguments[instruction->Get(hlo::attr::kParameterNumber)]
                         : copy(*instruction, operands));
  }
  return values[callee.root->id];
}

// JAX gives no source line within its own jitted functions, such as jnp.take, only at their calls.
std::shared_ptr<const hlo::Origin> InlinedOrigin(const std::shared_ptr<const hlo::Origin>& own,
                                                 const std::shared_ptr<const hlo::Origin>& caller) {
  if (own == nullptr) return caller;
  if (!own->source_file.empty() || caller == nullptr || caller->source_file.empty()) return own;
  auto placed = std::make_shared<hlo::Origin>(*own);
  placed->source_file = caller->source_file;
  placed->source_line = caller->source_line;
  return placed;
}

Value Expand(Builder& builder, const Instruction& instruction, const Values& operands);

Value Inline(Builder& builder, const Computation& callee, const Values& arguments) {
  const auto caller = builder.origin();
  const Value result = Replay(callee, arguments, [&](const Instruction& each, const Values& in) {
    builder.set_origin(InlinedOrigin(each.origin, caller));
    if (const Value expanded = Expand(builder, each, in)) return expanded;
    const Value copy = builder.Copy(each, in);
    copy->origin = builder.origin();
    return copy;
  });
  builder.set_origin(caller);
  return result;
}

bool IsScalarArithmetic(const std::unique_ptr<Instruction>& instruction) {
  const hlo::Opcode opcode = instruction->opcode;
  return instruction->shape.is_array() && instruction->shape.rank() == 0 &&
         (IsElementwise(opcode) || opcode == kParameter || opcode == kConstant ||
          opcode == kBitcastConvert || opcode == kCopy);
}

Value MapWholeArrays(const Instruction& map, const Values& arrays) {
  Builder& builder = arrays[0].builder();
  return Replay(*map.callees[0], arrays, [&](const Instruction& scalar, const Values& operands) {
    const Value copy = builder.Copy(scalar, operands);
    if (scalar.opcode == kConstant) return Broadcast(copy, map.shape.dims);
    copy->shape = map.shape.WithType(scalar.shape.type);
    return copy;
  });
}

Value MapEachElement(const Instruction& map, const Values& arrays) {
  Builder& builder = arrays[0].builder();
  const int64_t count = map.shape.element_count();
  if (count == 0) return builder.Full(map.shape, 0);
  Values rows;
  for (Value array : arrays) rows.push_back(Reshape(array, {count}));
  const Value blank = builder.Full(Shape::Array(map.shape.type, {count}), 0);
  const Values filled = builder.For(count, {blank}, [&](Value i, const Values& state) -> Values {
    Values scalars;
    for (Value row : rows) scalars.push_back(Reshape(DynamicSliceInDim(row, 0, i, 1), {}));
    const Value result = Inline(builder, *map.callees[0], scalars);
    return {DynamicUpdateSliceInDim(state[0], Reshape(result, {1}), 0, i)};
  });
  return Reshape(filled[0], map.shape.dims);
}

// A start does all the work, and its tuple carries the result to the done, even through a loop.
Value Started(Builder& builder, const Instruction& start, Values elements) {
  for (const Shape& context : std::span(start.shape.elements).subspan(elements.size())) {
    elements.push_back(builder.Full(context, 0));
  }
  return builder.Tuple(elements);
}

Value Synchronous(Builder& builder, const Instruction& start, const Values& operands,
                  hlo::Opcode opcode, const Shape& shape) {
  const Value result = builder.Copy(start, operands);
  result->opcode = opcode;
  result->shape = shape;
  return result;
}

Value StartedCollective(Builder& builder, const Instruction& start, const Values& operands,
                        hlo::Opcode opcode) {
  return Started(builder, start,
                 {operands.size() == 1 ? operands[0] : builder.Tuple(operands),
                  Synchronous(builder, start, operands, opcode, start.shape.elements[1])});
}

// Null for an instruction that stays as it is.
Value Expand(Builder& builder, const Instruction& instruction, const Values& operands) {
  switch (instruction.opcode) {
    case kCall:
    case kFusion:
      return Inline(builder, *instruction.callees[0], operands);
    case kMap:
      return std::ranges::all_of(instruction.callees[0]->instructions, IsScalarArithmetic)
                 ? MapWholeArrays(instruction, operands)
                 : MapEachElement(instruction, operands);
    case kAsyncStart:
      return Started(builder, instruction,
                     {builder.Tuple(operands), Inline(builder, *instruction.callees[0], operands)});
    case kCopyStart:
      return Started(builder, instruction, {builder.Op(kCopy, operands), operands[0]});
    case kAllGatherStart:
      return StartedCollective(builder, instruction, operands, kAllGather);
    case kCollectivePermuteStart:
      return StartedCollective(builder, instruction, operands, kCollectivePermute);
    case kAllReduceStart:
      return Synchronous(builder, instruction, operands, kAllReduce, instruction.shape);
    case kCopyDone:
      return Element(operands[0], 0);
    case kAllGatherDone:
    case kAsyncDone:
    case kCollectivePermuteDone:
      return Element(operands[0], 1);
    case kAddDependency:
    case kAllReduceDone:
    case kAsyncUpdate:
    case kDomain:
      return operands[0];
    default:
      return {};
  }
}

}  // namespace

absl::StatusOr<bool> InlineCalls(hlo::Module& module) {
  const auto destinations = Destinations(module);
  RETURN_IF_ERROR(CheckGrowth(module, destinations));
  return hlo::Rewrite(module, [&](Value old) -> Value {
    if (!destinations.contains(&old.builder().computation())) return {};
    return Expand(old.builder(), *old.instruction(), old.operands());
  });
}

}  // namespace systola::compiler
