#pragma once

#include <string>
#include <vector>

#include "cli/options.h"
#include "cli/report.h"
#include "profiler/subject.h"

// What --profile, --trace and --tables write. Only the first rank does.
namespace systola::cli {

// Before any work: each can be written, and is neither another output nor an input. `inputs` are
// those that the options do not hold.
absl::Status CheckProfileFiles(const Options& options, std::vector<std::string> inputs = {});

// With the caveats and the accuracy that a report would give as its notes.
profiler::Subject SubjectOf(std::string title, const Program& program, Timeline timeline);
// The same for the options' PROGRAM, whose arrays are the host's unless they are resident.
profiler::Subject SubjectOf(const Options& options, std::string_view command,
                            const Program& program, Timeline timeline);

// Adds a line to the report that names the files.
absl::Status WriteProfileFiles(const Options& options, const profiler::Subject& subject,
                               Report& report);

}  // namespace systola::cli
