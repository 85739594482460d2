#include "systolic/instruction_set.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace systola::isa {

Array MakeArray(int buffer, const Shape& shape) {
  Array array;
  array.set_buffer(buffer);
  array.set_type(static_cast<int>(shape.type));
  array.mutable_dims()->Assign(shape.dims.begin(), shape.dims.end());
  return array;
}

std::vector<Shape> ShapesOf(const google::protobuf::RepeatedPtrField<Array>& arrays) {
  std::vector<Shape> shapes;
  for (const Array& array : arrays) shapes.push_back(ShapeOf(array));
  return shapes;
}

Axis AxisOf(const google::protobuf::RepeatedField<int64_t>& sizes, int begin, int end) {
  Axis axis;
  for (int d = begin; d < end; ++d) {
    axis.dims.push_back(d);
    axis.size *= sizes[d];
  }
  return axis;
}

ContractionAxes::ContractionAxes(const Contraction& contraction) {
  int next = 0;
  const auto take = [&](int count) {
    next += count;
    return AxisOf(contraction.sizes(), next - count, next);
  };
  batch = take(contraction.batch_dims());
  m = take(contraction.m_dims());
  n = take(contraction.n_dims());
  k = take(contraction.sizes_size() - next);
}

std::vector<const VectorProgram*> ProgramsOf(const Step& step) {
  if (step.has_loop()) return {&step.loop().program()};
  if (!step.has_contraction()) return {};
  const Contraction& contraction = step.contraction();
  return {&contraction.lhs(), &contraction.rhs(), &contraction.epilogue()};
}

std::vector<uint64_t> VaryingDims(const VectorProgram& program, uint64_t arguments,
                                  uint64_t reduced) {
  std::vector<uint64_t> varying;
  for (const VectorOp& op : program.ops()) {
    uint64_t dims = op.code() == VectorOp::ARGUMENT ? arguments : 0;
    for (int operand : op.operands()) dims |= varying[operand];
    for (int d = 0; d < op.view().strides_size(); ++d) {
      if (op.view().strides(d) != 0) dims |= uint64_t{1} << d;
    }
    varying.push_back(op.code() == VectorOp::REDUCE ? dims & ~reduced : dims);
  }
  return varying;
}

bool NeedsWholeRows(const Loop& loop) {
  struct Trait {
    bool after_reduction = false;
    bool along_row = false;
  };
  std::vector<Trait> traits;
  for (const VectorOp& op : loop.program().ops()) {
    Trait trait;
    for (int operand : op.operands()) {
      trait.after_reduction = trait.after_reduction || traits[operand].after_reduction;
      trait.along_row = trait.along_row || traits[operand].along_row;
    }
    for (int d = loop.sizes_size() - loop.reduced_dims(); d < op.view().strides_size(); ++d) {
      trait.along_row = trait.along_row || op.view().strides(d) != 0;
    }
    const bool reduces = op.code() == VectorOp::REDUCE;
    if (trait.after_reduction && (trait.along_row || reduces)) return true;
    traits.push_back(reduces ? Trait{.after_reduction = true} : trait);
  }
  return false;
}

int64_t DistinctPoints(const View& view, const google::protobuf::RepeatedField<int64_t>& sizes) {
  int64_t points = 1;
  for (int d = 0; d < view.strides_size(); ++d) points *= view.strides(d) != 0 ? sizes[d] : 1;
  return points;
}

void MapBuffers(Step& step, absl::FunctionRef<int(int, bool)> visit) {
  const auto map_program = [&](VectorProgram* program) {
    for (VectorOp& op : *program->mutable_ops()) {
      if (!TouchesMemory(op)) continue;
      op.mutable_view()->set_buffer(visit(op.view().buffer(), WritesMemory(op)));
    }
  };
  const auto map_arrays = [&](google::protobuf::RepeatedPtrField<Array>* arrays, bool is_write) {
    for (Array& array : *arrays) array.set_buffer(visit(array.buffer(), is_write));
  };
  switch (step.kind_case()) {
    case Step::kLoop:
      return map_program(step.mutable_loop()->mutable_program());
    case Step::kContraction:
      map_program(step.mutable_contraction()->mutable_lhs());
      map_program(step.mutable_contraction()->mutable_rhs());
      return map_program(step.mutable_contraction()->mutable_epilogue());
    case Step::kSort:
      map_arrays(step.mutable_sort()->mutable_inputs(), false);
      return map_arrays(step.mutable_sort()->mutable_outputs(), true);
    case Step::kInfeed:
      return map_arrays(step.mutable_infeed()->mutable_arrays(), true);
    case Step::kOutfeed:
      return map_arrays(step.mutable_outfeed()->mutable_arrays(), false);
    case Step::kOpaque:
      map_arrays(step.mutable_opaque()->mutable_inputs(), false);
      return map_arrays(step.mutable_opaque()->mutable_outputs(), true);
    case Step::kCollective:
      map_arrays(step.mutable_collective()->mutable_inputs(), false);
      return map_arrays(step.mutable_collective()->mutable_outputs(), true);
    case Step::kAwait:
      return map_arrays(step.mutable_await()->mutable_arrays(), false);
    case Step::kControl:
      if (step.control().has_selector()) {
        Array* selector = step.mutable_control()->mutable_selector();
        selector->set_buffer(visit(selector->buffer(), false));
      }
      return;
    case Step::KIND_NOT_SET:
      return;
  }
}

std::string KindName(const Step& step) {
  if (step.has_control()) return absl::AsciiStrToLower(Control::Kind_Name(step.control().kind()));
  if (step.has_collective()) {
    return absl::StrReplaceAll(
        absl::AsciiStrToLower(Collective::Kind_Name(step.collective().kind())), {{"_", "-"}});
  }
  return std::string(Step::descriptor()->FindFieldByNumber(step.kind_case())->name());
}

}  // namespace systola::isa
