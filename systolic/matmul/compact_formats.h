#pragma once

#include <cstdint>

#include "systolic/matmul/micro_kernel.h"

// Formats for a few rows and one pass, whose speed is that of reading the panels. They hold the
// same values in fewer bytes, and expand them in registers, so no bit of a sum changes.
namespace systola {

// Counting the padding. A chunk must be able to reach its overflow with 31 bits.
inline constexpr int64_t kMostCompactElements = int64_t{1} << 30;

// Any bf16 values, with the arithmetic of `plain`. The upper byte of each is one of 16 that its
// chunk names; the rare chunk that has more is kept whole, a quarter of it in the overflow.
const MatmulFormat& TwelveBitFormat(const MatmulFormat& plain);

// Integers from -128 to 127.
const MatmulFormat& ByteFormat();

}  // namespace systola
