#include "cli/overwrites.h"

#include <set>

#include "cli/chip_choice.h"

namespace systola::cli {

namespace fs = std::filesystem;

fs::path Resolved(const std::string& path) {
  std::error_code ignored;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return whole.has_filename() ? whole : whole.parent_path();
}

absl::Status CheckDestroysNothing(const std::vector<std::string>& outputs,
                                  const std::vector<std::string>& inputs) {
  std::set<fs::path> taken;
  for (const std::string& input : inputs) {
    if (!input.empty()) taken.insert(Resolved(input));
  }
  for (const std::string& path : outputs) {
    if (path.empty() || taken.insert(Resolved(path)).second) continue;
    return BadUsage(path, ": error: writing here would destroy another file of this command\n",
                    "hint: choose another name");
  }
  return absl::OkStatus();
}

}  // namespace systola::cli
