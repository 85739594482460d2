#pragma once

#include "base/status.h"
#include "models/checkpoint.h"

namespace systola::models {

// Rounds each matrix that is multiplied to s8, with a scale for each column that takes its largest
// magnitude to 127. An embedding's columns are its channels too: a few are far larger than the
// rest, and would set every row's scale. `threads` is as in RunOptions.
absl::StatusOr<Checkpoint> QuantizeToInt8(Checkpoint model, int threads = 0);

}  // namespace systola::models
