#pragma once

#include "systolic/executable.pb.h"
#include "systolic/vector/tile.h"

// The ops that are written for one lane, and that no chain takes: all of 64 bits, which a TPU lacks
// too, and the rarer ones. Each takes the op's element type as immediate 0, and an argument of its
// own as immediate 1.
namespace systola {

// An arithmetic op on operands of `type`. Integer results are wrapped; floats are not yet rounded.
// Null if there is no such op for the type.
TileFunction ScalarFunction(isa::VectorOp::Code code, ElementType type);

// Converts to the type in immediate 0, except that a float of under 32 bits is not yet rounded.
TileFunction ScalarConversion(ElementType from, ElementType to);

enum class ScalarOp : uint8_t {
  kCopy64,
  kWrapSigned32,  // A lane to the integer type's own width.
  kWrapUnsigned32,
  kRound,         // A float lane to the float type.
  kFloatToBits,   // A float lane to the bit pattern of its type.
  kBitsToFloat,   // And back.
  kTotalOrder32,  // A float's bits to a signed integer that sorts in the total order.
  kTotalOrder64,
};

TileFunction ScalarFunction(ScalarOp op);

// in[0] + index * immediate 1, where the index in[1] is clamped to [0, immediate 0]. If
// `skip_outside`, an index beyond that range gives kSkippedOffset instead.
TileFunction OffsetFunction(ElementType index_type, bool skip_outside);

}  // namespace systola
