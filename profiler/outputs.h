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

// In the Trace Event format, with a process for each clock.
std::string TraceOf(const Json& profile);

// A column for each member of the first row that is no list or object.
std::string CsvOf(const Json& rows);
// Those that the profile has, by name.
std::map<std::string, std::string> TablesOf(const Json& profile);

}  // namespace systola::profiler
