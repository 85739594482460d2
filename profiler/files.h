#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "profiler/json.h"

namespace systola::profiler {

// Whether the name is that of a page or of JSON. The error is one of usage.
absl::Status CheckProfileName(const std::string& path);
// A profile or a comparison: as JSON if the name says so, and otherwise as a page.
absl::Status Save(const Json& data, const std::string& path);
// NAME.csv in the folder, for each table.
std::vector<std::string> TableFiles(const std::string& folder);
absl::Status CheckTablesWritable(const std::string& folder);
// It makes the folder if need be, and writes no table unless it may write them all.
absl::Status SaveTables(const Json& profile, const std::string& folder);

}  // namespace systola::profiler
