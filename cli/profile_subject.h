#pragma once

#include <string>
#include <string_view>

#include "cli/options.h"
#include "profiler/subject.h"

namespace systola::cli {

// With the caveats and the accuracy that a report would give as its notes.
profiler::Subject SubjectOf(std::string title, const Program& program, Timeline timeline);
// The same for the options' PROGRAM, whose arrays are the host's unless they are resident.
profiler::Subject SubjectOf(const Options& options, std::string_view command,
                            const Program& program, Timeline timeline);

}  // namespace systola::cli
