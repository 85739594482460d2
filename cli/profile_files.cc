#include "cli/profile_files.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/writable.h"
#include "cli/chip_choice.h"
#include "cli/job.h"
#include "cli/overwrites.h"
#include "cli/progress.h"
#include "profiler/files.h"
#include "profiler/outputs.h"
#include "profiler/profile.h"

namespace systola::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> PathsOf(const Options& options) {
  std::vector<std::string> paths = options.profiles;
  for (const std::string& path : {options.trace, options.tables}) {
    if (!path.empty()) paths.push_back(path);
  }
  return paths;
}

// With each table in place of their folder, which other files may share.
std::vector<std::string> FilesOf(const Options& options) {
  std::vector<std::string> files = options.profiles;
  if (!options.trace.empty()) files.push_back(options.trace);
  if (options.tables.empty()) return files;
  for (std::string& table : profiler::TableFiles(options.tables)) files.push_back(std::move(table));
  return files;
}

// Whether making `folder` makes the one that `path` is in.
bool GetsItsFolderFrom(const std::string& folder, const std::string& path) {
  const fs::path parent = Resolved(path).parent_path();
  std::error_code ignored;
  if (folder.empty() || fs::exists(parent, ignored)) return false;
  return std::ranges::mismatch(parent, Resolved(folder)).in1 == parent.end();
}

void NoteMisleadingNames(const Options& options) {
  const auto ends_in = [](const std::string& path, std::initializer_list<const char*> endings) {
    return std::ranges::any_of(
        endings, [&](const char* ending) { return absl::EndsWithIgnoreCase(path, ending); });
  };
  if (ends_in(options.trace, {".html", ".htm", ".csv"})) {
    std::cerr << "note: " << Printable(options.trace)
              << " will hold JSON for Perfetto; --profile writes a page, and --tables CSV\n";
  }
  if (ends_in(options.tables, {".html", ".htm", ".csv", ".json"})) {
    std::cerr << "note: " << Printable(options.tables)
              << " will be a folder, with a CSV file for each table\n";
  }
}

}  // namespace

absl::Status CheckProfileFiles(const Options& options, std::vector<std::string> inputs,
                               const std::string& new_folder) {
  if (!IsFirstRank()) return absl::OkStatus();
  for (const auto& [flag, path] :
       {std::pair("--trace", options.trace), std::pair("--tables", options.tables)}) {
    if (path.empty() && options.given.contains(flag))
      return BadUsage(flag, ": error: the name is empty\nhint: give a name, or leave the flag out");
  }
  inputs.insert(inputs.end(), options.inputs.begin(), options.inputs.end());
  inputs.insert(inputs.end(), {options.program, options.infeed, options.chip, options.output,
                               options.outfeed, options.tables, new_folder});
  for (const std::string& path : options.profiles)
    RETURN_IF_ERROR(profiler::CheckProfileName(path));
  RETURN_IF_ERROR(CheckDestroysNothing(FilesOf(options), inputs));
  for (const std::string& path : PathsOf(options)) {
    if (GetsItsFolderFrom(new_folder, path)) continue;
    RETURN_IF_ERROR(path == options.tables ? profiler::CheckTablesWritable(path)
                                           : CheckFileWritable(path));
  }
  NoteMisleadingNames(options);
  return absl::OkStatus();
}

absl::Status WriteProfileFiles(const Options& options, const profiler::Subject& subject,
                               Report& report) {
  if (!IsFirstRank()) return absl::OkStatus();
  const Progress progress("profiling");
  const Json profile = profiler::MakeProfile(subject);
  for (const std::string& path : options.profiles) RETURN_IF_ERROR(profiler::Save(profile, path));
  if (!options.trace.empty()) RETURN_IF_ERROR(WriteFile(options.trace, profiler::TraceOf(profile)));
  if (!options.tables.empty()) RETURN_IF_ERROR(profiler::SaveTables(profile, options.tables));
  report.text += '\n';
  report.Line("profile", Printable(absl::StrJoin(PathsOf(options), ", ")));
  const std::string digest = profiler::DigestOf(profile);
  for (const std::string_view line : absl::StrSplit(digest, '\n')) report.Line("", line);
  return absl::OkStatus();
}

}  // namespace systola::cli
