#include "compiler/grad/backward_origin.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace systola::compiler {

std::shared_ptr<const hlo::Origin> BackwardOrigin(const hlo::Instruction& forward) {
  hlo::Origin origin = forward.origin != nullptr ? *forward.origin : hlo::Origin();
  origin.name = absl::StrCat(forward.name(), ".grad");
  origin.op_name = hlo::SharedText(absl::StrCat(
      kBackwardScope, origin.op_name.empty() ? forward.name() : origin.op_name.view()));
  std::string metadata = absl::StrCat("{op_name=\"", absl::CEscape(origin.op_name.view()), "\"");
  if (!origin.source_file.empty()) {
    absl::StrAppend(&metadata, " source_file=\"", absl::CEscape(origin.source_file.view()),
                    "\" source_line=", origin.source_line);
  }
  // The others, such as a sharding, speak of the forward value.
  origin.annotations = {{"metadata", hlo::SharedText(metadata + "}")}};
  return std::make_shared<const hlo::Origin>(std::move(origin));
}

bool IsBackward(const hlo::Instruction& instruction) {
  return instruction.origin != nullptr &&
         instruction.origin->op_name.view().starts_with(kBackwardScope);
}

}  // namespace systola::compiler
