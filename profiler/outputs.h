#pragma once

#include <map>
#include <string>

#include "profiler/json.h"

// The files that a profile is written as.
namespace systola::profiler {

// What comes just before the data in a page. The data ends at the next "<".
inline constexpr std::string_view kDataTag = R"(<script id="data" type="application/json">)";

// One HTML file that needs nothing else. It shows a profile, or a comparison of two.
std::string PageOf(const Json& data);

// A few lines for a terminal: the verdict, and the first diagnoses with their remedies.
std::string DigestOf(const Json& profile);

// In the Trace Event format, with a process for each clock.
std::string TraceOf(const Json& profile);

// `heading` is the first line: the keys of the rows' members, with commas between.
std::string CsvOf(const Json& rows, std::string_view heading);
// By name. Those with no rows are there too, so that none is left in a folder from another run.
std::map<std::string, std::string> TablesOf(const Json& profile);

}  // namespace systola::profiler
