#pragma once

#include <string>
#include <string_view>

#include "nlohmann/json.hpp"

namespace systola::profiler {

using Json = nlohmann::ordered_json;

inline constexpr std::string_view kProfileFormat = "systola-profile";
// Raised only if a reader of the old version would misread the new.
inline constexpr int kProfileVersion = 1;

// 0 where there is no whole.
inline double Share(double part, double whole) { return whole > 0 ? part / whole : 0; }
// To five digits, for the figures of which there are thousands.
double Brief(double value);
// Cuts the middle out of text that is longer than any real name.
std::string Clipped(std::string_view text);
// Bytes that are not UTF-8 become U+FFFD.
std::string ToText(const Json& json);

}  // namespace systola::profiler
