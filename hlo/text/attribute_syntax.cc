#include "hlo/text/attribute_syntax.h"

#include <array>
#include <charconv>
#include <span>
#include <variant>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hlo/text/replica_groups.h"
#include "hlo/text/spelling.h"
#include "hlo/text/window_syntax.h"

namespace systola::hlo::text {
namespace {

constexpr std::array<std::string_view, 2> kBooleans = {"false", "true"};

// An enum's keywords are listed in the order of its values.
struct ValueReader {
  Lexer& lexer;
  const AttributeSpec& spec;

  size_t KeywordIndex(std::span<const std::string_view> keywords) const {
    for (size_t i = 0; i < keywords.size(); ++i) {
      if (lexer.TakeWord(keywords[i])) return i;
    }
    lexer.FailExpecting(
        absl::StrCat("a value of ", spec.name),
        DidYouMean(lexer.PeekName(), keywords, "write one of " + absl::StrJoin(keywords, ", ")));
    return 0;
  }

  void operator()(int64_t& value) const { value = lexer.Integer(); }
  void operator()(bool& value) const { value = KeywordIndex(kBooleans) == 1; }
  void operator()(Dims& value) const { value = lexer.Integers(); }
  void operator()(Padding& value) const { value = ReadPadding(lexer); }
  void operator()(Window& value) const { value = ReadWindow(lexer); }
  void operator()(Groups& value) const { value = ReadGroups(lexer); }
  void operator()(BoxedConvLabels& value) const { value = BoxedConvLabels(ReadConvLabels(lexer)); }

  void operator()(double& value) const {
    const size_t place = lexer.place();
    const std::string_view number = lexer.Atom("a number");
    if (!absl::SimpleAtod(number, &value)) {
      lexer.Fail(place, absl::StrCat("expected a number, found ", Quoted(number)));
    }
  }

  void operator()(std::string& value) const {
    if (!spec.keywords.empty()) {
      value = spec.keywords[KeywordIndex(spec.keywords)];
    } else if (lexer.Peek() == '{') {
      const size_t start = lexer.place();
      lexer.Skip();
      value = lexer.Since(start);
    } else {
      value = lexer.String();
    }
  }

  void operator()(Comparison& value) const {
    value = static_cast<Comparison>(KeywordIndex(spec.keywords));
  }

  void operator()(Precisions& value) const {
    lexer.List('{', '}',
               [&] { value.push_back(static_cast<Precision>(KeywordIndex(spec.keywords))); });
  }

  void operator()(Slices& value) const {
    lexer.List('{', '}', [&] {
      SliceDim& dim = value.emplace_back();
      lexer.Expect('[');
      dim.start = lexer.Integer();
      lexer.Expect(':');
      dim.limit = lexer.Integer();
      if (lexer.Take(':')) dim.stride = lexer.Integer();
      lexer.Expect(']');
    });
  }
};

struct ValueWriter {
  const AttributeSpec& spec;

  template <typename Item>
  std::string Braced(const std::vector<Item>& items) const {
    std::string text = "{";
    for (const Item& item : items)
      absl::StrAppend(&text, text.size() > 1 ? "," : "", (*this)(item));
    return text + "}";
  }

  std::string operator()(int64_t value) const { return absl::StrCat(value); }
  std::string operator()(bool value) const { return std::string(kBooleans[value ? 1 : 0]); }
  std::string operator()(const Dims& value) const { return IntegersText(value); }
  std::string operator()(const Padding& value) const { return PaddingText(value); }
  std::string operator()(const Window& value) const { return WindowText(value); }
  std::string operator()(const BoxedConvLabels& value) const { return ConvLabelsText(*value); }
  std::string operator()(const Groups& value) const { return Braced(value); }
  std::string operator()(const Precisions& value) const { return Braced(value); }
  std::string operator()(const Slices& value) const { return Braced(value); }

  std::string operator()(Comparison value) const {
    return std::string(spec.keywords[static_cast<size_t>(value)]);
  }

  std::string operator()(Precision value) const {
    return std::string(spec.keywords[static_cast<size_t>(value)]);
  }

  std::string operator()(const SliceDim& dim) const {
    return absl::StrCat("[", dim.start, ":", dim.limit,
                        dim.stride == 1 ? "" : absl::StrCat(":", dim.stride), "]");
  }

  std::string operator()(double value) const {
    std::array<char, 32> shortest{};
    return {shortest.data(),
            std::to_chars(shortest.data(), shortest.data() + shortest.size(), value).ptr};
  }

  std::string operator()(const std::string& value) const {
    // A carriage return would not survive reading, unless it is escaped.
    const bool reads_back_bare = value.starts_with('{') && EnclosedLength(value) == value.size() &&
                                 !absl::StrContains(value, '\r');
    if (!spec.keywords.empty() || reads_back_bare) return value;
    return absl::StrCat("\"", absl::CEscape(value), "\"");
  }
};

}  // namespace

AttributeValue ReadAttributeValue(Lexer& lexer, const AttributeSpec& spec) {
  AttributeValue value = spec.zero;
  std::visit(ValueReader{lexer, spec}, value);
  return value;
}

std::string AttributeValueText(const AttributeValue& value, const AttributeSpec& spec) {
  return std::visit(ValueWriter{spec}, value);
}

std::string IntegersText(const Dims& values) {
  return absl::StrCat("{", absl::StrJoin(values, ","), "}");
}

}  // namespace systola::hlo::text
