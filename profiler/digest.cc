#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/format.h"
#include "profiler/outputs.h"

namespace systola::profiler {

std::string DigestOf(const Json& profile) {
  constexpr size_t kShown = 3;
  const Json& summary = profile["summary"];
  const char* step = profile.contains("host") ? "step" : "call";
  std::string text = absl::StrFormat(
      "%s-bound on %s, at %s of device time for each %s", summary["verdict"].get<std::string>(),
      Printable(profile["chip"]), FormatSeconds(summary["device_seconds_per_step"]), step);
  const Json& diagnoses = profile["diagnoses"];
  for (size_t i = 0; i < std::min(diagnoses.size(), kShown); ++i) {
    const Json& found = diagnoses[i];
    if (found["is_masked"]) continue;
    absl::StrAppendFormat(&text, "\n%d. %s: the remedy saves %s%s", i + 1,
                          found["title"].get<std::string>(), FormatSeconds(found["saving_seconds"]),
                          found["is_outside_step"] ? ", which that time leaves out" : "");
  }
  return text;
}

}  // namespace systola::profiler
