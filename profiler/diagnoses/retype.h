#pragma once

#include <vector>

#include "systolic/instruction_set.h"

// Edits of an executable that is only to be priced: the contents of constants are left alone.
namespace systola::profiler {

// By buffer: the type that steps read and write it as, or kTuple if none does.
std::vector<ElementType> TypesOfBuffers(const isa::Executable& executable);

// Stores each buffer as its entry in `types`. The kernels compute as before, and convert as they
// load and store.
void StoreAs(const std::vector<ElementType>& types, isa::Executable& executable);

// Puts a 32-bit type in place of each 64-bit one, in memory and in arithmetic.
void Narrow64Bits(isa::Executable& executable);

}  // namespace systola::profiler
