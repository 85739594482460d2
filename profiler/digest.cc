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
  const auto text_of = [](const Json& value) { return Printable(value.get<std::string>()); };
  absl::StrAppend(&text, "\n", text_of(summary["reason"]));
  if (summary.contains("to_fit"))
    absl::StrAppend(&text, "\n", text_of(summary["warning"]), "\n   ", text_of(summary["to_fit"]));
  const Json& diagnoses = profile["diagnoses"];
  for (size_t i = 0; i < std::min(diagnoses.size(), kShown); ++i) {
    const Json& found = diagnoses[i];
    if (found["is_masked"]) continue;
    const std::string saving = FormatSeconds(found["saving_seconds"]);
    absl::StrAppendFormat(
        &text, "\n%d. %s: %s\n   %s", i + 1, text_of(found["title"]),
        found["is_outside_step"]
            ? absl::StrCat("that adds ", saving, " to each ", step, ", on top of the time above")
            : absl::StrCat("the remedy saves ", saving),
        text_of(found["remedy"]));
  }
  return text;
}

}  // namespace systola::profiler
