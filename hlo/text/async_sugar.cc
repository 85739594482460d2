#include "hlo/text/async_sugar.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace systola::hlo::text {
namespace {

constexpr std::array<std::pair<std::string_view, Opcode>, 3> kSuffixes = {{
    {"-start", Opcode::kAsyncStart},
    {"-update", Opcode::kAsyncUpdate},
    {"-done", Opcode::kAsyncDone},
}};

// These two have a number or a literal where the operands would be.
bool CanBeWrapped(Opcode opcode) {
  return opcode != Opcode::kParameter && opcode != Opcode::kConstant;
}

// Moves the annotations that only X takes to an origin of its own.
std::shared_ptr<const Origin> SplitOrigin(Opcode wrapped, Origin& origin) {
  auto inner = std::make_shared<Origin>(origin);
  const auto is_inner = [&](const auto& annotation) {
    return FindSpec(AttributesOf(wrapped), annotation.first) != nullptr &&
           FindSpec(AttributesOf(Opcode::kAsyncStart), annotation.first) == nullptr;
  };
  const Annotations all = std::exchange(origin.annotations, {});
  inner->annotations.clear();
  for (const Annotation& each : all) (is_inner(each) ? *inner : origin).annotations.push_back(each);
  return inner;
}

}  // namespace

std::optional<SpeltOpcode> OpcodeSpelt(std::string_view word) {
  if (const std::optional<Opcode> opcode = OpcodeNamed(word)) return SpeltOpcode{*opcode};
  const std::string lower = absl::AsciiStrToLower(word);
  if (const std::optional<Opcode> opcode = OpcodeNamed(lower)) return SpeltOpcode{*opcode};
  for (const auto& [suffix, opcode] : kSuffixes) {
    const std::optional<Opcode> wrapped = OpcodeNamed(absl::StripSuffix(lower, suffix));
    if (wrapped && CanBeWrapped(*wrapped)) {
      return SpeltOpcode{opcode, opcode == Opcode::kAsyncStart ? wrapped : std::nullopt};
    }
  }
  return std::nullopt;
}

std::vector<AttributeSpec> AttributesOfStart(Opcode wrapped) {
  const AttributeSpecs own = AttributesOf(wrapped);
  std::vector<AttributeSpec> specs(own.begin(), own.end());
  for (const AttributeSpec& spec : AttributesOf(Opcode::kAsyncStart)) {
    if (IsAnnotation(spec.role) && FindSpec(own, spec.name) == nullptr) specs.push_back(spec);
  }
  return specs;
}

std::unique_ptr<Computation> ExtractWrapped(Opcode wrapped, Instruction& start, Origin& origin) {
  auto computation = std::make_unique<Computation>();
  computation->name = absl::StrCat("async_", Name(wrapped));
  Instruction root{.opcode = wrapped,
                   .shape = start.shape.elements[1],
                   .attributes = std::exchange(start.attributes, {}),
                   .callees = std::exchange(start.callees, {computation.get()}),
                   .origin = SplitOrigin(wrapped, origin)};
  for (const Shape& shape : start.shape.elements[0].elements) {
    Instruction parameter{.opcode = Opcode::kParameter, .shape = shape};
    parameter.attributes.Set(attr::kParameterNumber, std::ssize(root.operands));
    root.operands.push_back(computation->Append(std::move(parameter)));
  }
  computation->root = computation->Append(std::move(root));
  return computation;
}

}  // namespace systola::hlo::text
