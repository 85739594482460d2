#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "hlo/shared_text.h"
#include "tensor/shape.h"

namespace systola::hlo::text {

// Shorthand (iota and mesh groups, omitted shapes) may stand for this much memory in one module.
inline constexpr int64_t kMaxExpansionBytes = int64_t{1} << 30;

struct Diagnostic {
  size_t place = 0;  // An offset into the text.
  std::string cause;
  std::string hint;
};

struct Position {
  int line = 1;
  int column = 1;
};

// Cuts HLO text into tokens on demand, because what makes a token depends on where it stands
// (3x3, b01f_01io->b01f, bare JSON). Spaces and comments between tokens are skipped.
//
// The first failure is kept and ends the text: from then on every read gives zero or nothing, so
// callers check ok() only before they rely on what they have read.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  // Where the next token starts.
  size_t place() const { return next_; }
  bool AtEnd() const { return next_ == text_.size(); }
  // The text from `start` to the end of the last token taken.
  std::string_view Since(size_t start) const;
  // Takes linear time in all if the places asked for ascend.
  Position Locate(size_t place);

  // The next token's first character, or 0 at the end.
  char Peek() const { return CharAt(next_); }
  // The first character of the token after the next, which is a name or one character.
  char PeekSecond() const;
  // The next token without its %, or nothing if it is not a name.
  std::string_view PeekName() const;

  bool Take(char symbol) {
    if (Peek() != symbol) return false;
    AdvanceTo(next_ + 1);
    return true;
  }
  bool Take(std::string_view symbols);
  // Only with no space before it, as the x in 3x3. In either letter case.
  bool TakeAttached(char symbol);
  // In any letter case.
  bool TakeWord(std::string_view word);
  // In another letter case only if a name follows, since `root` and `entry` are also good names.
  bool TakeKeyword(std::string_view keyword);
  void Expect(char symbol);
  void Expect(std::string_view symbols);

  // `what` completes "expected ...".
  std::string_view Name(std::string_view what);
  // A run of letters, digits and _.+->?, such as 1e-05, -inf or b01f_01io->b01f.
  std::string_view Atom(std::string_view what);
  int64_t Integer();
  // Unquoted and unescaped.
  std::string String();
  // The same, as a part of `text`, which is the lexer's own, unless it has escapes.
  SharedText StringIn(const SharedText& text);
  // An attribute's value in any syntax, as written.
  std::string_view RawValue();
  // Calls `read_item` for each item of a list with commas between them.
  void List(char open, char close, absl::FunctionRef<void()> read_item);
  Dims Integers(char open = '{', char close = '}');
  // Skips a name, a string, a group in braces or else one character.
  void Skip();

  // Counts `bytes` against kMaxExpansionBytes; fails and returns false beyond it.
  bool Expand(size_t place, int64_t bytes);

  bool ok() const { return !failure_; }
  const std::optional<Diagnostic>& failure() const { return failure_; }
  void Fail(size_t place, std::string_view cause, std::string_view hint = "");
  // "expected WHAT, found ...", at the next token.
  void FailExpecting(std::string_view what, std::string_view hint = "");

 private:
  char CharAt(size_t place) const { return place < text_.size() ? text_[place] : '\0'; }
  size_t SkipSpace(size_t place) const;
  size_t NameEnd() const;
  std::string_view BetweenQuotes();
  std::string Unescaped(std::string_view escaped, size_t place);
  size_t AtomEnd() const;
  void AdvanceTo(size_t end);
  std::string_view TakeUpTo(size_t end);
  std::string_view Enclosed();
  std::string RunawayHint();

  std::string_view text_;
  size_t next_ = 0;
  size_t taken_end_ = 0;
  // The last name measured: a reader looks at each several times before it takes it.
  mutable size_t name_start_ = std::string_view::npos;
  mutable size_t name_end_ = 0;
  std::string_view last_enclosed_;
  int64_t expansion_bytes_ = 0;
  std::optional<Diagnostic> failure_;

  // Where Locate last stopped.
  size_t located_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
};

bool IsNameStart(char c);
bool IsNameCharacter(char c);

// The length of the string or bracketed group that `text` starts with, or 0 if it never closes.
size_t EnclosedLength(std::string_view text);

// In quotes for a message: shortened, with unprintable bytes escaped.
std::string Quoted(std::string_view text);

}  // namespace systola::hlo::text
