#include "profiler/sources.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "profiler/kernels.h"

namespace systola::profiler {
namespace {

constexpr size_t kMostBytes = 1'500'000;
constexpr size_t kMostLinesEach = 64;
constexpr size_t kMostFiles = 256;
constexpr size_t kLargestFile = 4 << 20;

// A program that was built has no lines, but compiling its text gives the same steps with them.
Program WithLines(const Program& program) {
  const isa::Executable& executable = *program.executable();
  const auto has_line = [](const isa::Step& step) { return ChiefOf(step).line() > 0; };
  if (std::ranges::any_of(executable.steps(), has_line)) return program;
  isa::Executable stored;
  *stored.mutable_source() = executable.source();
  *stored.mutable_chip() = executable.chip();
  const absl::StatusOr<Program> twin = Program::Load(std::move(stored), {});
  const auto opcode = [](const isa::Step& step) { return ChiefOf(step).opcode(); };
  const bool same = twin.ok() && std::ranges::equal(twin->executable()->steps(), executable.steps(),
                                                    {}, opcode, opcode);
  return same ? *twin : program;
}

// A program may name any path, and profiles are passed on, so only Python files are quoted.
std::vector<std::string> LinesOfPython(const std::string& path) {
  std::error_code absent;
  if (!path.ends_with(".py") || std::filesystem::file_size(path, absent) > kLargestFile) return {};
  const absl::StatusOr<FileBytes> file = ReadFile(path);
  if (!file.ok()) return {};
  return absl::StrSplit(file->bytes, '\n');
}

}  // namespace

Sources::Sources(const Program& program)
    : program_(program),
      with_lines_(WithLines(program)),
      hlo_lines_(absl::StrSplit(program_.executable()->source().hlo_text(), '\n')) {}

void Sources::Cite(int step, Json& row) {
  std::set<int> lines;
  for (const isa::Origin& origin : with_lines_.executable()->steps(step).origins()) {
    if (origin.line() > 0 && origin.line() <= std::ssize(hlo_lines_)) lines.insert(origin.line());
  }
  std::vector<int> instructions;
  for (const int line : lines) {
    if (instructions.size() == kMostLinesEach) break;
    if (const std::optional<int> place = HloAt(line)) instructions.push_back(*place);
  }
  std::vector<int> places;
  for (const isa::Origin& origin : program_.executable()->steps(step).origins()) {
    if (places.size() == kMostLinesEach) break;
    const std::optional<int> place = SourceOf(origin);
    if (place && std::ranges::count(places, *place) == 0) places.push_back(*place);
  }
  row["hlo"] = instructions;
  row["hlo_left_out"] = lines.size() - instructions.size();
  row["sources"] = places;
}

bool Sources::Spend(size_t bytes) {
  constexpr size_t kBytesOfKeys = 32;
  return (spent_ += bytes + kBytesOfKeys) <= kMostBytes;
}

std::optional<int> Sources::HloAt(int line) {
  if (const auto known = hlo_places_.find(line); known != hlo_places_.end()) return known->second;
  std::string_view text = absl::StripAsciiWhitespace(hlo_lines_[line - 1]);
  for (const std::string_view noise : {", metadata=", ", backend_config="})
    text = text.substr(0, text.find(noise));
  const std::string clipped = Clipped(text);
  if (!Spend(clipped.size())) return std::nullopt;
  hlo.push_back({{"line", line}, {"text", clipped}});
  return hlo_places_[line] = static_cast<int>(hlo.size()) - 1;
}

std::optional<int> Sources::SourceOf(const isa::Origin& origin) {
  const std::string& path = origin.source_file();
  const int line = origin.source_line();
  if (path.empty()) return std::nullopt;
  if (const auto known = source_places_.find(std::pair(path, line)); known != source_places_.end())
    return known->second;
  if (!files_.contains(path) && files_.size() < kMostFiles) files_[path] = LinesOfPython(path);
  const auto file = files_.find(path);
  std::string text;
  if (file != files_.end() && line > 0 && line <= std::ssize(file->second))
    text = Clipped(absl::StripAsciiWhitespace(file->second[line - 1]));
  if (!Spend(Clipped(path).size() + text.size())) return std::nullopt;
  sources.push_back({{"file", Clipped(path)}, {"line", line}, {"text", text}});
  return source_places_[{path, line}] = static_cast<int>(sources.size()) - 1;
}

}  // namespace systola::profiler
