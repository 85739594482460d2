#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "hlo/module.h"
#include "hlo/text/attribute_table.h"
#include "hlo/text/lexer.h"

namespace systola::hlo::text {

inline constexpr size_t kMaxAttributes = 256;  // In one list.

// What a list of attributes belongs to.
struct AttributeOwner {
  std::string_view name;  // For messages.
  size_t place = 0;
  AttributeSpecs specs;
};

// Reads the ", name=value" lists of a module's header, computations and instructions. XLA's
// releases keep adding attributes, so one that is not known is kept and warned of, once.
class AttributeListReader {
 public:
  // `text` is what the lexer reads.
  AttributeListReader(Lexer& lexer, const SharedText& text) : lexer_(lexer), text_(text) {}

  // Calls `read_value` for each attribute in the owner's specs, unless it is a plain annotation,
  // and returns the annotations. Fails if an attribute is repeated, misspelt or missing.
  Annotations Read(const AttributeOwner& owner,
                   absl::FunctionRef<void(const AttributeSpec&)> read_value);

  // For an owner that is written where no list may follow.
  void CheckNoneRequired(const AttributeOwner& owner);

  const std::vector<Diagnostic>& warnings() const { return warnings_; }

 private:
  struct Written {
    std::string_view name;
    size_t place;
    const AttributeSpec* spec;  // Null if it is not known.
  };

  Written ReadName(const AttributeOwner& owner, std::span<const Written> earlier);
  void CheckNew(const Written& attribute, std::span<const Written> earlier);
  void CheckUnknown(const AttributeOwner& owner, const Written& unknown,
                    std::span<const Written> all);
  void CheckRequired(const AttributeOwner& owner, std::span<const Written> all);

  Lexer& lexer_;
  const SharedText& text_;
  absl::flat_hash_set<std::string> warned_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace systola::hlo::text
