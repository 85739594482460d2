#include "profiler/files.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/file.h"
#include "base/writable.h"
#include "profiler/outputs.h"

namespace systola::profiler {
namespace {

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

std::string TableFile(const std::string& folder, const std::string& name) {
  return absl::StrCat(folder, "/", name, ".csv");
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

std::vector<std::string> TableFiles(const std::string& folder) {
  std::vector<std::string> files;
  for (const auto& [name, heading] : TablesOf(Json::object()))
    files.push_back(TableFile(folder, name));
  return files;
}

absl::Status CheckTablesWritable(const std::string& folder) {
  if (std::error_code ignored; !std::filesystem::exists(folder, ignored)) {
    const std::filesystem::path path(folder);
    return CheckFileWritable((path.has_filename() ? path : path.parent_path()).string());
  }
  for (const std::string& file : TableFiles(folder)) RETURN_IF_ERROR(CheckFileWritable(file));
  return absl::OkStatus();
}

absl::Status SaveTables(const Json& profile, const std::string& folder) {
  RETURN_IF_ERROR(CheckTablesWritable(folder));
  std::error_code reported_by_the_write;
  std::filesystem::create_directory(folder, reported_by_the_write);
  for (const auto& [name, text] : TablesOf(profile))
    RETURN_IF_ERROR(WriteFile(TableFile(folder, name), text));
  return absl::OkStatus();
}

}  // namespace systola::profiler
