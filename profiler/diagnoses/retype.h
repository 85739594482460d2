#pragma once

#include <vector>

#include "hlo/module.h"
#include "systolic/instruction_set.h"

// Edits of a program that is only to be priced: an executable's constants keep their contents.
namespace systola::profiler {

// By buffer: the type that steps read and write it as, or kTuple if none does.
std::vector<ElementType> TypesOfBuffers(const isa::Executable& executable);

// Stores each buffer as its entry in `types`. The kernels compute as before, and convert as they
// load and store.
void StoreAs(const std::vector<ElementType>& types, isa::Executable& executable);

// Puts a 32-bit type in place of each 64-bit one, in memory and in arithmetic.
void Narrow64Bits(isa::Executable& executable);

// Puts bf16 in place of every f32.
void NarrowF32(hlo::Module& module);

}  // namespace systola::profiler
