#include "profiler/files.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/file.h"
#include "profiler/outputs.h"

namespace systola::profiler {
namespace {

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

}  // namespace

absl::Status CheckProfileName(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  const bool is_known =
      extension.empty() || extension == ".html" || extension == ".htm" || extension == ".json";
  if (is_known && !path.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "error: '", path, "' names neither a page nor JSON\nhint: end it in .html or .json",
      extension == ".csv" ? "; the tables go to a folder of their own" : ""));
}

absl::Status Save(const Json& data, const std::string& path) {
  RETURN_IF_ERROR(CheckProfileName(path));
  return WriteFile(path, ExtensionOf(path) == ".json" ? ToText(data) + "\n" : PageOf(data));
}

absl::Status SaveTables(const Json& profile, const std::string& folder) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directory(folder, reported_by_the_write);
  for (const auto& [name, text] : TablesOf(profile))
    RETURN_IF_ERROR(WriteFile(absl::StrCat(folder, "/", name, ".csv"), text));
  return absl::OkStatus();
}

}  // namespace systola::profiler
