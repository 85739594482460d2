#include "hlo/text/attribute_list.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "hlo/text/shape_syntax.h"
#include "hlo/text/spelling.h"

namespace systola::hlo::text {

namespace {

// After a stray comma, the next instruction would pass for an unknown attribute.
bool AtOperation(Lexer ahead) {
  if (AtShape(ahead)) ReadShape(ahead);
  return ahead.PeekSecond() == '(' && OpcodeNamed(absl::AsciiStrToLower(ahead.PeekName()));
}

}  // namespace

Annotations AttributeListReader::Read(const AttributeOwner& owner,
                                      absl::FunctionRef<void(const AttributeSpec&)> read_value) {
  Annotations annotations;
  absl::InlinedVector<Written, 8> written;
  while (lexer_.Take(',')) {
    const auto [name, place, spec] = written.emplace_back(ReadName(owner, written));
    const size_t start = lexer_.place();
    if (spec == nullptr || spec->role == AttributeRole::kAnnotation) {
      lexer_.RawValue();
    } else {
      read_value(*spec);
    }
    if (spec == nullptr) {
      annotations.emplace_back(absl::AsciiStrToLower(name), text_.Part(lexer_.Since(start)));
    } else if (IsAnnotation(spec->role)) {
      annotations.emplace_back(spec->name, text_.Part(lexer_.Since(start)));
    }
  }
  for (const Written& attribute : written) {
    if (attribute.spec == nullptr) CheckUnknown(owner, attribute, written);
  }
  CheckRequired(owner, written);
  return annotations;
}

void AttributeListReader::CheckNoneRequired(const AttributeOwner& owner) {
  const auto spec = std::ranges::find_if(owner.specs, &AttributeSpec::required);
  if (spec == owner.specs.end()) return;
  lexer_.Fail(owner.place, absl::StrCat(owner.name, " needs the attribute ", spec->name),
              "a nested operand takes no attributes; give it a name and a line of its own");
}

// Also takes the equals sign.
AttributeListReader::Written AttributeListReader::ReadName(const AttributeOwner& owner,
                                                           std::span<const Written> earlier) {
  const size_t place = lexer_.place();
  const std::string_view name = lexer_.Name("an attribute's name");
  const Written attribute = {name, place, FindSpec(owner.specs, name)};
  const bool has_equals = lexer_.Take('=');
  if (attribute.spec == nullptr && !lexer_.AtEnd() && (!has_equals || AtOperation(lexer_))) {
    lexer_.Fail(place, absl::StrCat("expected an attribute after the comma, found ", Quoted(name)),
                "write name=value, or delete the comma: none goes between instructions");
  } else if (!has_equals) {
    lexer_.FailExpecting("'='");
  }
  CheckNew(attribute, earlier);
  return attribute;
}

void AttributeListReader::CheckNew(const Written& attribute, std::span<const Written> earlier) {
  if (earlier.size() == kMaxAttributes) {
    lexer_.Fail(attribute.place, absl::StrCat("more than ", kMaxAttributes, " attributes in a row"),
                "delete those that are not needed");
  }
  for (const Written& other : earlier) {
    if (other.spec == attribute.spec && absl::EqualsIgnoreCase(other.name, attribute.name)) {
      lexer_.Fail(attribute.place,
                  absl::StrCat("the attribute ", Quoted(attribute.name), " is given twice"),
                  "delete one");
    }
  }
}

void AttributeListReader::CheckUnknown(const AttributeOwner& owner, const Written& unknown,
                                       std::span<const Written> all) {
  std::vector<std::string_view> lacking;
  for (const AttributeSpec& spec : owner.specs) {
    if (std::ranges::count(all, &spec, &Written::spec) == 0) lacking.push_back(spec.name);
  }
  const std::string cause =
      absl::StrCat("unknown attribute ", Quoted(unknown.name), " on ", owner.name);
  if (const std::string hint = DidYouMean(unknown.name, lacking, ""); !hint.empty()) {
    lexer_.Fail(unknown.place, cause, hint);
  } else if (warned_.insert(absl::AsciiStrToLower(unknown.name)).second) {
    warnings_.push_back({unknown.place, cause + " is ignored"});
  }
}

void AttributeListReader::CheckRequired(const AttributeOwner& owner, std::span<const Written> all) {
  for (const AttributeSpec& spec : owner.specs) {
    if (!spec.required || std::ranges::count(all, &spec, &Written::spec) > 0) continue;
    if (lexer_.AtEnd()) lexer_.FailExpecting(absl::StrCat("the attribute ", spec.name));
    lexer_.Fail(owner.place, absl::StrCat(owner.name, " needs the attribute ", spec.name),
                absl::StrCat("add ', ", spec.name, "=...' after its operands"));
  }
}

}  // namespace systola::hlo::text
