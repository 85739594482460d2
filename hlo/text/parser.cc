#include "hlo/text/parser.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "hlo/text/attribute_list.h"
#include "hlo/text/computation_reader.h"
#include "hlo/text/foreign_formats.h"
#include "hlo/text/header_syntax.h"
#include "hlo/text/lexer.h"
#include "hlo/text/metadata.h"
#include "hlo/text/signature.h"
#include "hlo/text/spelling.h"

namespace systola::hlo {
namespace text {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kEntryKeyword = "ENTRY";

class ModuleReader {
 public:
  explicit ModuleReader(Module& module)
      : module_(module), text_(module.text), lexer_(text_.view()) {}

  absl::Status Read() {
    const std::optional<Signature> entry_layout = ReadHeader(lexer_, attributes_, module_);
    metadata_.ReadTables(module_.annotations);
    do {
      ReadComputation();
    } while (!lexer_.AtEnd());
    CheckEntry(entry_signature_);
    CheckEntry(entry_layout);
    if (!lexer_.ok()) return Explain(*lexer_.failure());
    if (module_.name.empty()) module_.name = module_.entry->name;
    AddNotices();
    return absl::OkStatus();
  }

 private:
  void ReadComputation() {
    const bool is_marked = TakeEntryKeyword();
    const size_t place = lexer_.place();
    const std::string_view name = lexer_.Name("a computation's name");
    std::optional<Signature> signature;
    if (lexer_.Peek() == '(') {
      signature = ReadSignature(lexer_);
    } else if (lexer_.Peek() != '{') {
      FailForMissingBody(name, place);
    }
    Computation* computation = computations_.Read(name, place);
    if (computation == nullptr) return;
    computation->annotations = attributes_.Read({"a computation", place, ComputationAttributes()},
                                                [](const AttributeSpec&) {});
    // XLA ignores the parameters in a signature, so those of callees written by hand are often off.
    if (signature) Report(FindResultMismatch(*signature, *computation));
    if (has_marked_entry_) return;
    has_marked_entry_ = is_marked;
    module_.entry = computation;
    entry_signature_ = std::move(signature);
  }

  bool TakeEntryKeyword() {
    const size_t place = lexer_.place();
    if (lexer_.TakeKeyword(kModuleKeyword)) {
      lexer_.Fail(place, "a second module starts here", "give each module a file of its own");
    }
    if (!lexer_.TakeKeyword(kEntryKeyword)) return false;
    if (has_marked_entry_) {
      lexer_.Fail(place, "the module has a second ENTRY",
                  absl::StrCat("the first is ", Quoted(module_.entry->name), "; unmark one"));
    }
    return true;
  }

  void FailForMissingBody(std::string_view name, size_t place) {
    const std::string keyword = DidYouMean(name, {{kModuleKeyword, kEntryKeyword}}, "");
    if (lexer_.Peek() == '=') {
      lexer_.Fail(place, absl::StrCat(Quoted(name), " stands outside any computation"),
                  "instructions go inside ENTRY main { ... }, and attributes follow a comma");
    }
    lexer_.FailExpecting(absl::StrCat("'{' after ", Quoted(name)), lexer_.AtEnd() ? "" : keyword);
  }

  void CheckEntry(const std::optional<Signature>& signature) {
    if (!lexer_.ok() || !signature) return;
    std::optional<Diagnostic> mismatch = FindMismatch(*signature, *module_.entry);
    if (mismatch && !has_marked_entry_) {
      absl::StrAppend(&mismatch->hint,
                      "; nothing is marked ENTRY, so the file may also have been cut short");
    }
    Report(mismatch);
  }

  void Report(const std::optional<Diagnostic>& fault) {
    if (fault) lexer_.Fail(fault->place, fault->cause, fault->hint);
  }

  absl::Status Explain(const Diagnostic& failure) {
    // A cut can leave half a word, which would otherwise pass for a typo.
    const std::string_view rest = std::string_view(*module_.text).substr(failure.place);
    const bool is_cut =
        !absl::StrContains(rest, '}') && (failure.hint.empty() || !absl::StrContains(rest, '\n'));
    std::string_view hint = failure.hint;
    if (hint.empty()) hint = "HLO text looks like: ENTRY main { ROOT x = f32[2] parameter(0) }";
    if (is_cut && absl::StrContains(*module_.text, '{')) {
      hint = "the file seems to be truncated; copy or dump it again, up to its last '}'";
    }
    const Position position = lexer_.Locate(failure.place);
    return module_.ErrorAt(position.line, position.column, failure.cause, hint);
  }

  void AddNotices() {
    std::vector<Diagnostic> warnings = attributes_.warnings();
    std::ranges::sort(warnings, {}, &Diagnostic::place);
    for (const Diagnostic& warning : warnings) {
      const Position position = lexer_.Locate(warning.place);
      module_.notices.push_back(absl::StrCat(module_.file_name, ":", position.line, ":",
                                             position.column, ": warning: ", warning.cause));
    }
  }

  Module& module_;
  SharedText text_;
  Lexer lexer_;
  AttributeListReader attributes_{lexer_, text_};
  MetadataReader metadata_{lexer_, text_};
  ComputationReader computations_{lexer_, attributes_, metadata_, module_};
  bool has_marked_entry_ = false;  // Until then, the last computation is the entry.
  std::optional<Signature> entry_signature_;
};

// So that columns, and annotations that span lines, are those of the clean file.
void Clean(std::string& text) {
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (absl::StrContains(text, '\r')) absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
}

}  // namespace
}  // namespace text

absl::StatusOr<Module> ParseModule(std::string text, std::string file_name) {
  text::Clean(text);
  Module module{.file_name = std::move(file_name),
                .text = std::make_shared<const std::string>(std::move(text))};
  const absl::Status status = text::ModuleReader(module).Read();
  if (status.ok()) return module;
  const auto foreign = text::RecognizeForeignFormat(*module.text, module.file_name);
  return foreign ? module.ErrorAt(0, 0, foreign->cause, foreign->hint) : status;
}

}  // namespace systola::hlo
