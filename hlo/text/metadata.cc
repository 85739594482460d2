#include "hlo/text/metadata.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace systola::hlo::text {
namespace {

using absl::EqualsIgnoreCase;

constexpr std::string_view kFileNames = "FileNames";
constexpr std::string_view kFileLocations = "FileLocations";
constexpr std::string_view kStackFrames = "StackFrames";
constexpr std::array<std::string_view, 4> kTables = {kFileNames, "FunctionNames", kFileLocations,
                                                     kStackFrames};

// Each kernel holds a copy of its file's name, so a longer one is cut.
constexpr size_t kLongestPath = 4096;

// The table that the next word opens, or nothing. A computation may have the same name.
std::string_view TakeTableName(Lexer& lexer) {
  if (lexer.PeekSecond() == '{' || lexer.PeekSecond() == '(') return {};
  for (std::string_view table : kTables) {
    if (lexer.TakeWord(table)) return table;
  }
  return {};
}

int LineNumber(int64_t line) {
  return static_cast<int>(std::clamp<int64_t>(line, 0, std::numeric_limits<int>::max()));
}

}  // namespace

bool IsStackFrameTable(std::string_view name) { return std::ranges::count(kTables, name) > 0; }

void MetadataReader::ReadTables(Annotations& annotations) {
  for (std::string_view table; !(table = TakeTableName(lexer_)).empty();) {
    const size_t start = lexer_.place();
    while (absl::ascii_isdigit(lexer_.Peek())) ReadRow(table);
    annotations.emplace_back(table, text_.Part(lexer_.Since(start)));
  }
}

// A frame's parent is never followed: its own location is the innermost, which is the one to show.
void MetadataReader::ReadRow(std::string_view table) {
  const int64_t id = lexer_.Integer();
  if (table == kFileLocations) {
    Location& location = locations_[id];
    ReadFields([&](std::string_view field) {
      int64_t* value = EqualsIgnoreCase(field, "file_name_id") ? &location.file
                       : EqualsIgnoreCase(field, "line")       ? &location.line
                                                               : nullptr;
      if (value != nullptr) *value = lexer_.Integer();
      return value != nullptr;
    });
  } else if (table == kStackFrames) {
    ReadFields([&](std::string_view field) {
      if (!EqualsIgnoreCase(field, "file_location_id")) return false;
      frame_locations_[id] = lexer_.Integer();
      return true;
    });
  } else if (const SharedText name = lexer_.StringIn(text_); table == kFileNames) {
    files_[id] = name.Part(name.view().substr(0, kLongestPath));
  }
}

// {a=1 b="x"}. Skips the values that `read_value` declines.
void MetadataReader::ReadFields(absl::FunctionRef<bool(std::string_view)> read_value) {
  lexer_.Expect('{');
  while (lexer_.ok() && !lexer_.Take('}')) {
    const std::string_view field = lexer_.Name("a field's name or '}'");
    lexer_.Expect('=');
    if (!read_value(field)) lexer_.RawValue();
    lexer_.Take(',');
  }
}

void MetadataReader::ReadMetadata(Origin& origin) {
  ReadFields([&](std::string_view field) {
    if (EqualsIgnoreCase(field, "op_name")) {
      origin.op_name = lexer_.StringIn(text_);
    } else if (EqualsIgnoreCase(field, "stack_frame_id")) {
      SetSource(lexer_.Integer(), origin);
    } else if (EqualsIgnoreCase(field, "source_file")) {
      origin.source_file = lexer_.StringIn(text_);
    } else if (EqualsIgnoreCase(field, "source_line")) {
      origin.source_line = LineNumber(lexer_.Integer());
    } else {
      return false;
    }
    return true;
  });
}

void MetadataReader::SetSource(int64_t frame, Origin& origin) const {
  const auto location_id = frame_locations_.find(frame);
  if (location_id == frame_locations_.end()) return;
  const auto location = locations_.find(location_id->second);
  if (location == locations_.end()) return;
  const auto file = files_.find(location->second.file);
  if (file == files_.end()) return;
  origin.source_file = file->second;
  origin.source_line = LineNumber(location->second.line);
}

}  // namespace systola::hlo::text
