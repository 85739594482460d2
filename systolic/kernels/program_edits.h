#pragma once

#include <initializer_list>
#include <vector>

#include "systolic/executable.pb.h"
#include "tensor/element_type.h"

// For kernels that run a loop as other vector programs than the executable's.
namespace systola {

// Both return the op's position.
int Append(isa::VectorProgram& program, isa::VectorOp op);
int Append(isa::VectorProgram& program, isa::VectorOp::Code code, ElementType type,
           std::initializer_list<int> operands, uint64_t immediate = 0);

// The writes come last, as in every valid program.
isa::VectorProgram WithoutWrites(isa::VectorProgram program);
// Keeps the writes and the results, with what they need.
isa::VectorProgram WithoutDeadOps(const isa::VectorProgram& program);

// By op: whether it changes along the dimensions from `first_dim` on, which a reduction does not.
std::vector<bool> VariesFrom(const isa::VectorProgram& program, int first_dim);
bool Touches(const isa::VectorProgram& program, int buffer);

}  // namespace systola
