#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"

namespace systola::cli {

// The same for every name of one file, whether or not it exists yet.
std::filesystem::path Resolved(const std::string& path);

// That no output is an input or another output. Empty names are passed over.
absl::Status CheckDestroysNothing(const std::vector<std::string>& outputs,
                                  const std::vector<std::string>& inputs);

}  // namespace systola::cli
