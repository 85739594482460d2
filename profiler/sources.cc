#include "profiler/sources.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>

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

// The instruction that starts on the first line, with the lines that it is wrapped onto.
std::string Unwrapped(std::span<const std::string_view> lines) {
  std::string text;
  int depth = 0;
  bool has_name = false;
  bool has_operands = false;
  for (std::string_view line : lines.first(std::min(lines.size(), kMostLinesEach))) {
    line = absl::StripAsciiWhitespace(line);
    const bool is_whole = has_operands && depth <= 0 && !text.ends_with(',');
    if (is_whole && !line.starts_with(',')) break;
    bool in_quotes = false;
    for (size_t i = 0; i < line.size(); ++i) {
      const char c = line[i];
      if (c == '"') in_quotes = !in_quotes;
      if (in_quotes) {
        if (c == '\\') ++i;
      } else if (line.substr(i).starts_with("//")) {
        line = absl::StripTrailingAsciiWhitespace(line.substr(0, i));
      } else if (!has_name) {
        has_name = c == '=';
      } else if (c == '(' || c == '[' || c == '{') {
        // Those of a tuple's shape follow the "=", and not an opcode.
        const std::string_view before = absl::StripTrailingAsciiWhitespace(line.substr(0, i));
        if (depth++ == 0 && c == '(' && !(before.empty() ? text : before).ends_with('='))
          has_operands = true;
      } else if (c == ')' || c == ']' || c == '}') {
        --depth;
      }
    }
    absl::StrAppend(&text, text.empty() || line.empty() || line.starts_with(',') ? "" : " ", line);
  }
  return text;
}

// An instruction is cited by the line of its opcode, which its name and shape may come before.
std::string InstructionAt(std::span<const std::string_view> lines, size_t cited) {
  const std::string_view start = absl::StripAsciiWhitespace(lines[cited]).substr(0, 8);
  for (size_t back = 0; back <= std::min(cited, kMostLinesEach); ++back) {
    const std::string_view line = lines[cited - back];
    const size_t mark = line.find_first_of("=([/");
    if (mark == std::string_view::npos || line[mark] != '=') continue;
    std::string text = Unwrapped(lines.subspan(cited - back));
    if (text.find(start) != std::string::npos) return text;
    break;
  }
  return Unwrapped(lines.subspan(cited));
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
  const std::string whole = InstructionAt(hlo_lines_, line - 1);
  std::string_view text = whole;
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
