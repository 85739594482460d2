#include "compiler/expand/sharding_notice.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "hlo/device_groups.h"

namespace systola::compiler {
namespace {

constexpr std::string_view kNotice =
    "note: the module has sharding annotations but is not partitioned, so it runs whole on one "
    "device; on a pod, each device would run all of it";

bool SpreadsOverDevices(const hlo::Annotation& annotation) {
  const std::string& name = annotation.first;
  const std::string_view text = annotation.second.view();
  if (name == "sharding") {
    return absl::StrContains(text, "devices=") || absl::StrContains(text, "{mesh[");
  }
  // Shardy annotates programs for one device too, with a mesh that has no axes.
  return name == "frontend_attributes" && absl::StrContains(text, "xla.sdy.sharding") &&
         !absl::StrContains(text, "@empty_mesh");
}

}  // namespace

absl::StatusOr<bool> NoteIgnoredSharding(hlo::Module& module) {
  // XLA's partitioner renames the entry and adds collectives, but leaves the parameters' shardings.
  bool is_partitioned = absl::StrContains(module.entry->name, "_spmd");
  bool is_sharded = false;
  for (const auto& computation : module.computations) {
    for (const auto& each : computation->instructions) {
      is_partitioned |= hlo::IsCollective(each->opcode);
      is_sharded |= each->origin != nullptr &&
                    std::ranges::any_of(each->origin->annotations, SpreadsOverDevices);
    }
  }
  if (is_sharded && !is_partitioned && std::ranges::count(module.notices, kNotice) == 0) {
    module.notices.emplace_back(kNotice);
  }
  return false;
}

}  // namespace systola::compiler
