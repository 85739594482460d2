#include "driver/numerics/place.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace systola::numerics {

Place Place::Of(const hlo::Instruction& instruction) {
  const hlo::Origin unknown;
  const hlo::Origin& origin = instruction.origin != nullptr ? *instruction.origin : unknown;
  return {.name = std::string(instruction.name()),
          .opcode = std::string(Name(instruction.opcode)),
          .line = origin.line,
          .op_name = std::string(origin.op_name.view()),
          .source_file = std::string(origin.source_file.view()),
          .source_line = origin.source_line};
}

std::string Place::Source() const {
  std::string source = op_name;
  if (!source_file.empty()) {
    absl::StrAppend(&source, source.empty() ? "" : " at ", source_file, ":", source_line);
  }
  return absl::Utf8SafeCEscape(source);
}

}  // namespace systola::numerics
