#pragma once

#include <string>
#include <vector>

#include "cli/options.h"
#include "cli/report.h"
#include "profiler/subject.h"

// What --profile, --trace and --tables write. Only the first rank does.
namespace systola::cli {

// Before any work: each can be written, and is neither another output nor an input. `inputs` are
// those that the options do not hold, and `new_folder` is one that the command will make.
absl::Status CheckProfileFiles(const Options& options, std::vector<std::string> inputs = {},
                               const std::string& new_folder = "");

// Adds a line to the report that names the files.
absl::Status WriteProfileFiles(const Options& options, const profiler::Subject& subject,
                               Report& report);

}  // namespace systola::cli
