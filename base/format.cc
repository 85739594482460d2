#include "base/format.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace systola {

std::string FormatSeconds(double seconds) {
  for (const auto& [scale, unit] :
       {std::pair(1e9, "ns"), std::pair(1e6, "us"), std::pair(1e3, "ms")}) {
    if (seconds * scale < 999.5) return absl::StrFormat("%.3g %s", seconds * scale, unit);
  }
  return absl::StrFormat("%.*g s", seconds < 999.5 ? 3 : 6, seconds);
}

std::string FormatRate(double rate) {
  if (rate < 1000) return absl::StrFormat("%.1f", rate);
  std::string digits = absl::StrFormat("%.0f", rate);
  for (int64_t at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string FormatPercent(double share) {
  const double percent = 100 * share;
  if (percent > 0 && percent < 0.01) return "<0.01%";
  return absl::StrFormat("%.*f%%",
                         percent == 0 || percent >= 10 ? 0
                         : percent >= 1                ? 1
                                                       : 2,
                         percent);
}

std::string Printable(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return text;
}

std::string CsvText(std::string_view text) {
  const bool formula = text.find_first_of("=+-@\t\r") == 0;
  return absl::StrCat(formula ? "\"'" : "\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace systola
