#pragma once

#include <cstdint>

#include "hlo/module.h"

// The same model with other sizes, from its inlined HLO. Each gives false if it finds no such
// dimension, or cannot follow one through the program; the module is then fit only to be destroyed.
// Constants that change shape get random values.
namespace systola::profiler {

// Every dimension of this size that is multiplied over, and all that go with them.
bool Resize(hlo::Module& module, int64_t size, int64_t new_size);

// Batched matmuls that sum over `width` become `times` fewer, and as many times wider.
bool MergeHeads(hlo::Module& module, int64_t width, int64_t times);

}  // namespace systola::profiler
