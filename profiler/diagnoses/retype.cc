#include "profiler/diagnoses/retype.h"

#include <utility>

#include "absl/functional/function_ref.h"

namespace systola::profiler {
namespace {

using Op = isa::VectorOp;
using enum ElementType;

void Visit(isa::Step& step, absl::FunctionRef<void(isa::VectorProgram&)> program,
           absl::FunctionRef<void(isa::Array&)> array) {
  const auto arrays = [&](auto* list) { std::ranges::for_each(*list, array); };
  const auto both_ways = [&](auto* kind) {
    arrays(kind->mutable_inputs());
    arrays(kind->mutable_outputs());
  };
  if (step.has_loop()) {
    program(*step.mutable_loop()->mutable_program());
    std::ranges::for_each(*step.mutable_loop()->mutable_combiners(), program);
  } else if (step.has_contraction()) {
    program(*step.mutable_contraction()->mutable_lhs());
    program(*step.mutable_contraction()->mutable_rhs());
    program(*step.mutable_contraction()->mutable_epilogue());
  } else if (step.has_sort()) {
    both_ways(step.mutable_sort());
    program(*step.mutable_sort()->mutable_comparator());
  }
  if (step.has_collective()) both_ways(step.mutable_collective());
  if (step.has_opaque()) both_ways(step.mutable_opaque());
  if (step.has_infeed()) arrays(step.mutable_infeed()->mutable_arrays());
  if (step.has_outfeed()) arrays(step.mutable_outfeed()->mutable_arrays());
}

void Shrink(const std::vector<ElementType>& types, isa::Executable& executable) {
  const std::vector<ElementType> before = TypesOfBuffers(executable);
  for (int b = 0; b < executable.buffers_size(); ++b) {
    if (types[b] == before[b]) continue;
    isa::Buffer& buffer = *executable.mutable_buffers(b);
    const int times = ByteWidth(before[b]) / ByteWidth(types[b]);
    buffer.set_bytes(CeilDiv(buffer.bytes(), times));
    buffer.set_device_bytes(CeilDiv(buffer.device_bytes(), times));
  }
}

// A conversion between floats is free, so only one from an integer is written out.
void StoreAs(absl::FunctionRef<ElementType(int, ElementType)> type_of,
             isa::VectorProgram& program) {
  isa::VectorProgram changed;
  std::vector<int> places;
  for (Op& old : *program.mutable_ops()) {
    Op& op = *changed.add_ops() = std::move(old);
    for (int& operand : *op.mutable_operands()) operand = places[operand];
    const ElementType before = isa::TypeOf(op);
    const ElementType after = isa::TouchesMemory(op) ? type_of(op.view().buffer(), before) : before;
    op.set_type(static_cast<int>(after));
    if (op.code() == Op::LOAD && IsFloat(before) && !IsFloat(after)) {
      Op& convert = *changed.add_ops();
      convert.set_code(Op::CONVERT);
      convert.set_type(static_cast<int>(before));
      convert.add_operands(changed.ops_size() - 2);
    }
    places.push_back(changed.ops_size() - 1);
  }
  program = std::move(changed);
}

ElementType Narrowed(ElementType type) {
  return type == kF64 ? kF32 : type == kS64 ? kS32 : type == kU64 ? kU32 : type;
}

int Narrowed(int type) { return static_cast<int>(Narrowed(static_cast<ElementType>(type))); }

void NarrowF32(Shape& shape) {
  if (shape.type == kF32) shape.type = kBf16;
  for (Shape& element : shape.elements) NarrowF32(element);
}

void NarrowF32(Tensor& tensor) {
  if (tensor.type() != kF32) return;
  Tensor narrow = Tensor::Uninitialized(kBf16, tensor.dims());
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i)
    narrow.SetDouble(i, tensor.Get<float>(i));
  tensor = std::move(narrow);
}

}  // namespace

std::vector<ElementType> TypesOfBuffers(const isa::Executable& executable) {
  std::vector<ElementType> types(executable.buffers_size(), kTuple);
  const auto of_program = [&](const isa::VectorProgram& program) {
    for (const Op& op : program.ops()) {
      if (isa::TouchesMemory(op)) types[op.view().buffer()] = isa::TypeOf(op);
    }
  };
  for (const isa::Step& step : executable.steps()) {
    for (const isa::VectorProgram* program : isa::ProgramsOf(step)) of_program(*program);
    if (step.has_loop() || step.has_contraction()) continue;
    isa::Step copy = step;
    Visit(copy, of_program,
          [&](const isa::Array& array) { types[array.buffer()] = isa::TypeOf(array); });
  }
  return types;
}

void StoreAs(const std::vector<ElementType>& types, isa::Executable& executable) {
  const std::vector<ElementType> before = TypesOfBuffers(executable);
  // Values of several types may take turns in one buffer.
  const auto type_of = [&](int buffer, ElementType type) {
    return ByteWidth(type) == ByteWidth(before[buffer]) && types[buffer] != before[buffer]
               ? types[buffer]
               : type;
  };
  Shrink(types, executable);
  for (isa::Step& step : *executable.mutable_steps()) {
    Visit(
        step, [&](isa::VectorProgram& program) { StoreAs(type_of, program); },
        [&](isa::Array& array) {
          array.set_type(static_cast<int>(type_of(array.buffer(), isa::TypeOf(array))));
        });
  }
}

void Narrow64Bits(isa::Executable& executable) {
  std::vector<ElementType> types = TypesOfBuffers(executable);
  for (ElementType& type : types) type = Narrowed(type);
  Shrink(types, executable);
  for (isa::Step& step : *executable.mutable_steps()) {
    Visit(
        step,
        [](isa::VectorProgram& program) {
          for (Op& op : *program.mutable_ops()) op.set_type(Narrowed(op.type()));
        },
        [](isa::Array& array) { array.set_type(Narrowed(array.type())); });
    if (!step.has_contraction()) continue;
    isa::Contraction& contraction = *step.mutable_contraction();
    contraction.set_operand_type(Narrowed(contraction.operand_type()));
    contraction.set_accumulator_type(Narrowed(contraction.accumulator_type()));
  }
}

void NarrowF32(hlo::Module& module) {
  for (const auto& computation : module.computations) {
    for (const auto& instruction : computation->instructions) {
      NarrowF32(instruction->shape);
      for (Tensor& tensor : instruction->literal) NarrowF32(tensor);
    }
  }
}

}  // namespace systola::profiler
