#include "systolic/kernels/program_edits.h"

#include <algorithm>
#include <utility>

#include "systolic/instruction_set.h"

namespace systola {

using Op = isa::VectorOp;

int Append(isa::VectorProgram& program, Op op) {
  *program.add_ops() = std::move(op);
  return program.ops_size() - 1;
}

int Append(isa::VectorProgram& program, Op::Code code, ElementType type,
           std::initializer_list<int> operands, uint64_t immediate) {
  Op op;
  op.set_code(code);
  op.set_type(static_cast<int>(type));
  op.mutable_operands()->Assign(operands.begin(), operands.end());
  op.set_immediate(immediate);
  return Append(program, std::move(op));
}

isa::VectorProgram WithoutWrites(isa::VectorProgram program) {
  auto& ops = *program.mutable_ops();
  while (!ops.empty() && isa::WritesMemory(*ops.rbegin())) ops.RemoveLast();
  return program;
}

isa::VectorProgram WithoutDeadOps(const isa::VectorProgram& program) {
  std::vector<bool> needed(program.ops_size());
  for (int i = program.ops_size() - 1; i >= 0; --i) {
    const Op& op = program.ops(i);
    if (!needed[i] && !isa::WritesMemory(op) && op.code() != Op::RESULT) continue;
    needed[i] = true;
    for (const int operand : op.operands()) needed[operand] = true;
  }
  isa::VectorProgram kept;
  std::vector<int> moved_to(program.ops_size());
  for (int i = 0; i < program.ops_size(); ++i) {
    if (!needed[i]) continue;
    Op op = program.ops(i);
    for (int& operand : *op.mutable_operands()) operand = moved_to[operand];
    moved_to[i] = Append(kept, std::move(op));
  }
  return kept;
}

std::vector<bool> VariesFrom(const isa::VectorProgram& program, int first_dim) {
  const uint64_t from_first = ~uint64_t{0} << first_dim;
  std::vector<bool> varies;
  for (const uint64_t dims : isa::VaryingDims(program, 0, from_first)) {
    varies.push_back((dims & from_first) != 0);
  }
  return varies;
}

bool Touches(const isa::VectorProgram& program, int buffer) {
  return std::ranges::any_of(program.ops(), [buffer](const Op& op) {
    return isa::TouchesMemory(op) && op.view().buffer() == buffer;
  });
}

}  // namespace systola
