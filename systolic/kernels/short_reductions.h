#pragma once

#include <optional>

#include "systolic/executable.pb.h"

namespace systola {

// The elementwise loop that spells out each reduction of a few elements, as in pooling, in the
// contract's order. Its tiles are full and its ops chain. Nothing if that would not be faster.
std::optional<isa::Loop> UnrollShortReductions(const isa::Loop& loop);

}  // namespace systola
