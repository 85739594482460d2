#include "hlo/text/header_syntax.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hlo/text/attribute_syntax.h"
#include "hlo/text/metadata.h"
#include "hlo/text/replica_groups.h"

namespace systola::hlo::text {
namespace {

// {0}: (1, {}, may-alias), where the kind is optional; or just {0}: 1.
Alias ReadAlias(Lexer& lexer) {
  Alias alias{.output_path = lexer.Integers()};
  lexer.Expect(':');
  const bool has_path = lexer.Take('(');
  alias.parameter = lexer.Integer();
  if (!has_path) return alias;
  lexer.Expect(',');
  alias.parameter_path = lexer.Integers();
  if (lexer.Take(',') && !lexer.TakeWord("may-alias") && !lexer.TakeWord("must-alias")) {
    lexer.FailExpecting("may-alias or must-alias");
  }
  lexer.Expect(')');
  return alias;
}

std::string AliasesText(const std::vector<Alias>& aliases) {
  const auto append = [](std::string* text, const Alias& alias) {
    absl::StrAppend(text, IntegersText(alias.output_path), ": (", alias.parameter, ", ",
                    IntegersText(alias.parameter_path), ", may-alias)");
  };
  return absl::StrCat("{ ", absl::StrJoin(aliases, ", ", append), " }");
}

int64_t ReadDeviceCount(Lexer& lexer, std::string_view name) {
  const size_t place = lexer.place();
  const int64_t count = lexer.Integer();
  if (count < 1 || count > kMaxDevices) {
    lexer.Fail(place, absl::StrCat(name, " is out of range"),
               absl::StrCat("it may be 1 to ", kMaxDevices));
  }
  return count;
}

// Empty if the attribute is an annotation or has its default value.
std::string FieldText(const Module& module, AttributeRole role) {
  const auto count_text = [](int64_t count) { return count == 1 ? "" : absl::StrCat(count); };
  if (role == AttributeRole::kReplicaCount) return count_text(module.replica_count);
  if (role == AttributeRole::kPartitionCount) return count_text(module.num_partitions);
  return role == AttributeRole::kAliases && !module.aliases.empty() ? AliasesText(module.aliases)
                                                                    : "";
}

// A pass may have changed the entry's parameters or result since the annotation was written.
bool IsStaleEntryLayout(const Module& module, std::string_view name, std::string_view value) {
  const AttributeSpec* spec = FindSpec(ModuleAttributes(), name);
  if (spec == nullptr || spec->role != AttributeRole::kEntryLayout) return false;
  Lexer lexer(value);
  return FindMismatch(ReadEntryLayout(lexer), *module.entry).has_value();
}

}  // namespace

std::optional<Signature> ReadHeader(Lexer& lexer, AttributeListReader& attributes, Module& module) {
  const AttributeOwner owner = {"the module", lexer.place(), ModuleAttributes()};
  if (!lexer.TakeKeyword(kModuleKeyword)) return std::nullopt;
  module.name = lexer.Name("the module's name");
  lexer.TakeAttached(':');
  std::optional<Signature> entry_layout;
  module.annotations = attributes.Read(owner, [&](const AttributeSpec& spec) {
    if (spec.role == AttributeRole::kAliases) {
      lexer.List('{', '}', [&] { module.aliases.push_back(ReadAlias(lexer)); });
    } else if (spec.role == AttributeRole::kReplicaCount) {
      module.replica_count = ReadDeviceCount(lexer, spec.name);
    } else if (spec.role == AttributeRole::kPartitionCount) {
      module.num_partitions = ReadDeviceCount(lexer, spec.name);
    } else {
      entry_layout = ReadEntryLayout(lexer);
    }
  });
  return entry_layout;
}

void AppendHeaderAttributes(const Module& module, std::string& text) {
  for (const AttributeSpec& spec : ModuleAttributes()) {
    const std::string value = FieldText(module, spec.role);
    if (!value.empty()) absl::StrAppend(&text, ", ", spec.name, "=", value);
  }
  std::string tables;
  for (const auto& [name, value] : module.annotations) {
    if (IsStackFrameTable(name)) {
      absl::StrAppend(&tables, "\n\n", name, "\n", value.view());
    } else if (!IsStaleEntryLayout(module, name, value.view())) {
      absl::StrAppend(&text, ", ", name, "=", value.view());
    }
  }
  text += tables;
}

}  // namespace systola::hlo::text
