#include "hlo/text/printer.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hlo/text/attribute_syntax.h"
#include "hlo/text/attribute_table.h"
#include "hlo/text/header_syntax.h"
#include "hlo/text/lexer.h"
#include "hlo/text/literal_syntax.h"
#include "hlo/text/unique_names.h"

namespace systola::hlo {
namespace text {
namespace {

// Whether the callees go in one list, as opposed to one attribute each.
bool ListsCallees(const Instruction& instruction) {
  if (instruction.opcode == Opcode::kCustomCall) return instruction.callees.size() > 1;
  return instruction.opcode == Opcode::kConditional &&
         (instruction.callees.size() != 2 || instruction.operands.empty() ||
          instruction.operands[0]->shape.type != ElementType::kPred);
}

// Null if the attribute is to be left out.
const AttributeValue* ValueOf(const Instruction& instruction, const AttributeSpec& spec) {
  for (const Attributes::Entry& entry : instruction.attributes.entries()) {
    if (entry.name == spec.name) return &entry.value;
  }
  return spec.required ? &spec.zero : nullptr;
}

class Printer {
 public:
  explicit Printer(const Module& module) : module_(module) {
    std::vector<std::string_view> wanted;
    wanted.reserve(module.computations.size());
    for (const auto& computation : module.computations) wanted.push_back(computation->name);
    std::vector<std::string> names = UniqueNames(wanted);
    for (size_t i = 0; i < names.size(); ++i) {
      computation_names_[module.computations[i].get()] = std::move(names[i]);
    }
  }

  std::string Print() && {
    absl::StrAppend(&text_, kModuleKeyword, " ", ValidName(module_.name));
    AppendHeaderAttributes(module_, text_);
    text_ += '\n';
    for (const auto& computation : module_.computations) AppendComputation(*computation);
    return std::move(text_);
  }

 private:
  void AppendComputation(const Computation& computation) {
    std::vector<std::string_view> wanted;
    wanted.reserve(computation.instructions.size());
    for (const auto& instruction : computation.instructions) wanted.push_back(instruction->name());
    names_ = UniqueNames(wanted);
    printed_ids_.clear();

    absl::StrAppend(&text_, "\n", &computation == module_.entry ? "ENTRY " : "",
                    computation_names_[&computation], " {\n");
    for (const auto& instruction : computation.instructions) {
      text_ += instruction.get() == computation.root ? "  ROOT " : "  ";
      AppendInstruction(*instruction);
      text_ += '\n';
      if (instruction->origin) printed_ids_[instruction->origin->name] = instruction->id;
    }
    text_ += '}';
    for (const auto& [name, value] : computation.annotations) AppendAttribute(name, value.view());
    text_ += '\n';
  }

  void AppendInstruction(const Instruction& instruction) {
    absl::StrAppend(&text_, names_[instruction.id], " = ", ToStringWithLayout(instruction.shape),
                    " ", Name(instruction.opcode), "(");
    AppendOperands(instruction);
    text_ += ')';
    for (const AttributeSpec& spec : AttributesOf(instruction.opcode)) {
      AppendAttribute(spec.name, ValueText(instruction, spec));
    }
    if (instruction.origin == nullptr) return;
    for (const auto& [name, value] : instruction.origin->annotations) {
      AppendAnnotation(instruction.opcode, name, value.view());
    }
  }

  void AppendOperands(const Instruction& instruction) {
    if (instruction.opcode == Opcode::kParameter) {
      absl::StrAppend(&text_, instruction.Get(attr::kParameterNumber));
    } else if (instruction.opcode == Opcode::kConstant) {
      AppendLiteral(instruction.shape, instruction.literal, text_);
    }
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      absl::StrAppend(&text_, i > 0 ? ", " : "", names_[instruction.operands[i]->id]);
    }
  }

  // Of a typed attribute or of callees; empty if there is nothing to print.
  std::string ValueText(const Instruction& instruction, const AttributeSpec& spec) {
    const auto& callees = instruction.callees;
    if (spec.role == AttributeRole::kTyped) {
      const AttributeValue* value = ValueOf(instruction, spec);
      return value != nullptr ? AttributeValueText(*value, spec) : "";
    }
    if (spec.role == AttributeRole::kCallee && !ListsCallees(instruction) &&
        spec.callee_index < callees.size()) {
      return computation_names_[callees[spec.callee_index]];
    }
    if (spec.role == AttributeRole::kCalleeList && ListsCallees(instruction)) {
      std::vector<std::string> names;
      for (const Computation* callee : callees) names.push_back(computation_names_[callee]);
      return absl::StrCat("{", absl::StrJoin(names, ", "), "}");
    }
    return "";
  }

  // The origin may be that of an instruction with another opcode, which took other attributes.
  void AppendAnnotation(Opcode opcode, std::string_view name, std::string_view value) {
    const AttributeSpec* spec = FindSpec(AttributesOf(opcode), name);
    if (spec != nullptr && spec->role == AttributeRole::kPredecessors) {
      AppendAttribute(name, PredecessorsText(value));
    } else if (spec != nullptr ? IsAnnotation(spec->role) : !IsInstructionAttribute(name)) {
      AppendAttribute(name, value);
    }
  }

  // Those of the written predecessors that are still there and still earlier, as they are now
  // named.
  std::string PredecessorsText(std::string_view written) {
    std::vector<std::string_view> names;
    Lexer lexer(written);
    lexer.List('{', '}', [&] {
      const auto found = printed_ids_.find(lexer.Name("a predecessor"));
      if (found != printed_ids_.end()) names.push_back(names_[found->second]);
    });
    return names.empty() ? "" : absl::StrCat("{", absl::StrJoin(names, ", "), "}");
  }

  void AppendAttribute(std::string_view name, std::string_view value) {
    if (!value.empty()) absl::StrAppend(&text_, ", ", name, "=", value);
  }

  const Module& module_;
  std::string text_;
  absl::flat_hash_map<const Computation*, std::string> computation_names_;
  // For the computation being printed: names by id, and the ids so far by their origins' names.
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string_view, int> printed_ids_;
};

}  // namespace
}  // namespace text

std::string Print(const Module& module) { return text::Printer(module).Print(); }

}  // namespace systola::hlo
