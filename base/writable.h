#pragma once

#include <string>

#include "base/status.h"

namespace systola {

// Refuses now a file that could not be written after a long run.
absl::Status CheckFileWritable(const std::string& path);

}  // namespace systola
