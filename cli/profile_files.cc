#include "cli/profile_files.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/writable.h"
#include "cli/chip_choice.h"
#include "cli/job.h"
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
  for (const auto& [name, heading] : profiler::TablesOf(Json::object()))
    files.push_back(absl::StrCat(options.tables, "/", name, ".csv"));
  return files;
}

fs::path Resolved(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

absl::Status CheckFolderWritable(const std::string& folder) {
  std::error_code ignored;
  if (fs::exists(folder, ignored)) return CheckFileWritable(folder + "/kernels.csv");
  const fs::path path(folder);
  return CheckFileWritable((path.has_filename() ? path : path.parent_path()).string());
}

}  // namespace

absl::Status CheckProfileFiles(const Options& options, std::vector<std::string> inputs) {
  if (!IsFirstRank()) return absl::OkStatus();
  for (const auto& [flag, path] :
       {std::pair("--trace", options.trace), std::pair("--tables", options.tables)}) {
    if (path.empty() && options.given.contains(flag))
      return BadUsage(flag, ": error: the name is empty\nhint: give a name, or leave the flag out");
  }
  inputs.insert(inputs.end(), options.inputs.begin(), options.inputs.end());
  inputs.insert(inputs.end(),
                {options.program, options.infeed, options.chip, options.output, options.outfeed});
  std::set<fs::path> taken;
  for (const std::string& input : inputs) {
    if (!input.empty()) taken.insert(Resolved(input));
  }
  for (const std::string& path : options.profiles)
    RETURN_IF_ERROR(profiler::CheckProfileName(path));
  for (const std::string& path : FilesOf(options)) {
    if (taken.insert(Resolved(path)).second && path != options.tables) continue;
    return BadUsage(path, ": error: writing here would destroy another file of this command\n",
                    "hint: choose another name");
  }
  for (const std::string& path : PathsOf(options))
    RETURN_IF_ERROR(path == options.tables ? CheckFolderWritable(path) : CheckFileWritable(path));
  return absl::OkStatus();
}

profiler::Subject SubjectOf(std::string title, const Program& program, Timeline timeline) {
  constexpr size_t kMostNotes = 5;
  profiler::Subject subject{std::move(title), program, std::move(timeline)};
  const Chip& chip = subject.chip();
  subject.notes.push_back(chip.checks().empty()
                              ? "This chip's clock is not checked against silicon."
                              : absl::StrCat("Against real chips of this kind, the mean error is ",
                                             MeanErrors(chip), "."));
  Report caveats;
  AddCaveats(subject.executable(), subject.timeline, caveats);
  for (const auto& [key, label] :
       {std::pair("assumed", "Assumed: "), std::pair("not_fully_counted", "Not fully counted: ")}) {
    const Json& all = caveats.json[key];
    for (size_t i = 0; i < std::min(all.size(), kMostNotes); ++i)
      subject.notes.push_back(profiler::Clipped(label + all[i].get<std::string>()));
    if (all.size() > kMostNotes)
      subject.notes.push_back(absl::StrCat(label, all.size() - kMostNotes, " more."));
  }
  return subject;
}

profiler::Subject SubjectOf(const Options& options, std::string_view command,
                            const Program& program, Timeline timeline) {
  const std::string name = fs::path(program.executable()->source().file_name()).filename();
  profiler::Subject subject =
      SubjectOf(absl::StrCat(command, " ", name), program, std::move(timeline));
  if (!options.resident)
    subject.host_arrays = profiler::HostArrays::NotDonated(subject.executable());
  return subject;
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
