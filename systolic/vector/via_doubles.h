#pragma once

#include "systolic/executable.pb.h"
#include "systolic/vector/tile.h"

namespace systola {

// For some of the ops whose f32 result is libm's f64 one, rounded; null for any other. They
// estimate it in vectors of doubles, and call libm only where the estimate's error could change the
// rounding.
TileFunction FunctionViaDoubles(isa::VectorOp::Code code);

}  // namespace systola
