#include "profiler/json.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace systola::profiler {

double Brief(double value) {
  double brief = 0;
  return absl::SimpleAtod(absl::StrFormat("%.5g", value), &brief) ? brief : value;
}

std::string Clipped(std::string_view text) {
  constexpr size_t kEachEnd = 200;
  if (text.size() <= 2 * kEachEnd) return std::string(text);
  return absl::StrCat(text.substr(0, kEachEnd), " … ", text.substr(text.size() - kEachEnd));
}

std::string ToText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace systola::profiler
