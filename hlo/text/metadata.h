#pragma once

#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "hlo/module.h"
#include "hlo/text/lexer.h"

namespace systola::hlo::text {

// Whether a module's annotation of this name is a table that follows the header.
bool IsStackFrameTable(std::string_view name);

// Traces instructions back to the framework's source code.
class MetadataReader {
 public:
  // `text` is what the lexer reads.
  MetadataReader(Lexer& lexer, const SharedText& text) : lexer_(lexer), text_(text) {}

  // Reads whichever of FileNames, FunctionNames, FileLocations and StackFrames come next, and
  // appends the text of each to `annotations`.
  void ReadTables(Annotations& annotations);

  // Reads {op_name="..." stack_frame_id=1 ...} into the origin's op_name and source fields. A
  // frame that the tables lack is ignored: excerpts of dumps often come without them.
  void ReadMetadata(Origin& origin);

 private:
  struct Location {
    int64_t file = 0;
    int64_t line = 0;
  };

  void ReadRow(std::string_view table);
  void ReadFields(absl::FunctionRef<bool(std::string_view)> read_value);
  void SetSource(int64_t frame, Origin& origin) const;

  Lexer& lexer_;
  const SharedText& text_;
  absl::flat_hash_map<int64_t, SharedText> files_;
  absl::flat_hash_map<int64_t, Location> locations_;
  absl::flat_hash_map<int64_t, int64_t> frame_locations_;
};

}  // namespace systola::hlo::text
