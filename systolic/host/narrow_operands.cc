#include <utility>

#include "absl/algorithm/container.h"
#include "systolic/host/host_program.h"
#include "systolic/kernels/matrix_program.h"
#include "systolic/kernels/program_edits.h"

namespace systola {
namespace {

using Op = isa::VectorOp;

// By buffer.
std::vector<bool> FindNarrowable(const HostProgram& program) {
  const isa::Executable& executable = program.executable();
  std::vector<size_t> harmless_mentions(executable.buffers_size());
  std::vector<bool> multiplied(executable.buffers_size());
  for (const isa::Step& step : executable.steps()) {
    const bool rounds = RunsOnArray(step) && step.contraction().passes() == 1;
    for (const isa::VectorProgram* part : isa::ProgramsOf(step)) {
      const bool is_operand = rounds && part != &step.contraction().epilogue();
      const Op* const plain = is_operand ? PlainLoadOf(*part) : nullptr;
      for (const Op& op : part->ops()) {
        if ((&op != plain && op.code() != Op::STORE) || isa::TypeOf(op) != ElementType::kF32) {
          continue;
        }
        ++harmless_mentions[op.view().buffer()];
        if (&op == plain) multiplied[op.view().buffer()] = true;
      }
    }
  }
  for (int b = 0; b < executable.buffers_size(); ++b) {
    multiplied[b] = multiplied[b] && executable.buffers(b).kind() == isa::Buffer::TEMPORARY &&
                    harmless_mentions[b] == program.mentions(b).size();
  }
  return multiplied;
}

void Narrow(const std::vector<bool>& narrowed, isa::VectorProgram& program) {
  isa::VectorProgram result;
  std::vector<int> moved_to;
  const auto convert = [&](int operand, ElementType type) {
    return Append(result, Op::CONVERT, type, {operand});
  };
  // They stay last, after the conversions for all of them.
  std::vector<Op> writes;
  for (Op& op : *program.mutable_ops()) {
    for (int& operand : *op.mutable_operands()) operand = moved_to[operand];
    const bool narrow = isa::TouchesMemory(op) && narrowed[op.view().buffer()];
    if (narrow) op.set_type(static_cast<int>(ElementType::kBf16));
    if (isa::WritesMemory(op)) {
      if (narrow) op.set_operands(0, convert(op.operands(0), ElementType::kBf16));
      writes.push_back(std::move(op));
    } else {
      const int position = Append(result, std::move(op));
      moved_to.push_back(narrow ? convert(position, ElementType::kF32) : position);
    }
  }
  for (Op& write : writes) Append(result, std::move(write));
  program = std::move(result);
}

}  // namespace

void NarrowOperands(HostProgram& program) {
  const std::vector<bool> narrowed = FindNarrowable(program);
  std::vector<bool> changes(program.executable().steps_size());
  for (int b = 0; b < std::ssize(narrowed); ++b) {
    if (!narrowed[b]) continue;
    program.buffer_bytes[b] /= 2;
    for (int s : program.mentions(b)) changes[s] = true;
  }
  for (int s = 0; s < std::ssize(changes); ++s) {
    if (!changes[s]) continue;
    isa::Step& step = program.mutable_step(s);
    if (step.has_loop()) {
      Narrow(narrowed, *step.mutable_loop()->mutable_program());
      continue;
    }
    isa::Contraction& contraction = *step.mutable_contraction();
    for (isa::VectorProgram* part :
         {contraction.mutable_lhs(), contraction.mutable_rhs(), contraction.mutable_epilogue()}) {
      Narrow(narrowed, *part);
    }
  }
}

}  // namespace systola
