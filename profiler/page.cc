#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "profiler/outputs.h"

namespace systola::profiler {
namespace {

struct Asset {
  std::string_view name;
  std::string_view text;
};

constexpr Asset kAssets[] = {
#include "profiler/page.inc"
};

std::string_view TextOf(std::string_view name) {
  return std::ranges::find(kAssets, name, &Asset::name)->text;
}

}  // namespace

std::string PageOf(const Json& data) {
  // With no "<" in it, nothing in the data can end its element.
  const std::string inert = absl::StrReplaceAll(ToText(data), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(TextOf("index"),
                             {{R"(<link rel="stylesheet" href="style.css">)",
                               absl::StrCat("<style>\n", TextOf("style"), "</style>")},
                              {R"(<script type="module" src="main.js">)",
                               absl::StrCat(R"(<script type="module">)", "\n", TextOf("script"))},
                              {kDataTag, absl::StrCat(kDataTag, inert)}});
}

}  // namespace systola::profiler
