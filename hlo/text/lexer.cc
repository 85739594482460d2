#include "hlo/text/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace systola::hlo::text {
namespace {

constexpr size_t kNone = std::string_view::npos;

constexpr auto kNameCharacters = [] {
  std::array<bool, 256> table{};
  for (int c = 'a'; c <= 'z'; ++c) table[c] = table[c - 'a' + 'A'] = true;
  for (char c : std::string_view("0123456789_.-")) table[c] = true;
  return table;
}();

bool IsAtomCharacter(char c) { return IsNameCharacter(c) || c == '+' || c == '>' || c == '?'; }
bool IsQuote(char c) { return c == '"' || c == '\''; }
bool IsOpeningBracket(char c) { return c == '{' || c == '(' || c == '['; }

// Just past the string that opens at `start`, or kNone.
size_t StringEnd(std::string_view text, size_t start) {
  for (size_t end = start; (end = text.find(text[start], end + 1)) != kNone;) {
    const size_t backslashes = end - 1 - text.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) return end + 1;
  }
  return kNone;
}

// Just past the comment at `start`: `start` if there is none, and kNone if it never closes.
size_t CommentEnd(std::string_view text, size_t start) {
  const std::string_view opening = text.substr(start, 2);
  if (opening == "//") return std::min(text.find('\n', start), text.size());
  if (opening != "/*") return start;
  const size_t closing = text.find("*/", start + 2);
  return closing == kNone ? kNone : closing + 2;
}

}  // namespace

bool IsNameStart(char c) { return absl::ascii_isalpha(c) || c == '_'; }
bool IsNameCharacter(char c) { return kNameCharacters[static_cast<unsigned char>(c)]; }

size_t EnclosedLength(std::string_view text) {
  const char open = text.front();
  if (IsQuote(open)) {
    const size_t end = StringEnd(text, 0);
    return end == kNone ? 0 : end;
  }
  const char close = open == '{' ? '}' : open == '[' ? ']' : ')';
  int64_t depth = 0;
  for (size_t i = 0; i < text.size();) {
    const char c = text[i];
    if (IsQuote(c)) {
      i = StringEnd(text, i);
    } else if (c == '/') {
      i = std::max(CommentEnd(text, i), i + 1);
    } else {
      ++i;
      if (c == open) ++depth;
      if (c == close && --depth == 0) return i;
    }
  }
  return 0;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 80;
  const std::string_view shown = text.substr(0, kLongest);
  const bool is_printable = std::ranges::all_of(shown, absl::ascii_isprint);
  return absl::StrCat("'", is_printable ? std::string(shown) : absl::CHexEscape(shown),
                      text.size() > kLongest ? "...'" : "'");
}

Lexer::Lexer(std::string_view text) : text_(text) { AdvanceTo(0); }

std::string_view Lexer::Since(size_t start) const {
  return start < taken_end_ ? text_.substr(start, taken_end_ - start) : std::string_view();
}

Position Lexer::Locate(size_t place) {
  if (place < located_) {
    located_ = line_start_ = 0;
    line_ = 1;
  }
  const std::string_view before = text_.substr(0, place);
  for (size_t end; (end = before.find('\n', located_)) != kNone; ++line_) {
    located_ = line_start_ = end + 1;
  }
  located_ = place;
  return {line_, static_cast<int>(place - line_start_) + 1};
}

size_t Lexer::SkipSpace(size_t place) const {
  while (true) {
    while (absl::ascii_isspace(CharAt(place))) ++place;
    if (CharAt(place) != '/') return place;
    const size_t end = CommentEnd(text_, place);
    if (end == place || end == kNone) return place;
    place = end;
  }
}

size_t Lexer::NameEnd() const {
  if (name_start_ == next_) return name_end_;
  size_t end = next_ + (Peek() == '%' ? 1 : 0);
  if (!IsNameStart(CharAt(end))) return next_;
  while (IsNameCharacter(CharAt(end))) ++end;
  name_start_ = next_;
  return name_end_ = end;
}

size_t Lexer::AtomEnd() const {
  size_t end = next_;
  while (IsAtomCharacter(CharAt(end))) ++end;
  return end;
}

void Lexer::AdvanceTo(size_t end) {
  taken_end_ = end;
  next_ = SkipSpace(end);
}

std::string_view Lexer::TakeUpTo(size_t end) {
  const std::string_view token = text_.substr(next_, end - next_);
  AdvanceTo(end);
  return token;
}

char Lexer::PeekSecond() const { return CharAt(SkipSpace(std::max(NameEnd(), next_ + 1))); }

std::string_view Lexer::PeekName() const {
  const std::string_view token = text_.substr(next_, NameEnd() - next_);
  return token.starts_with('%') ? token.substr(1) : token;
}

bool Lexer::Take(std::string_view symbols) {
  if (!text_.substr(next_).starts_with(symbols)) return false;
  AdvanceTo(next_ + symbols.size());
  return true;
}

bool Lexer::TakeAttached(char symbol) {
  return next_ == taken_end_ && (Take(symbol) || Take(absl::ascii_toupper(symbol)));
}

bool Lexer::TakeWord(std::string_view word) {
  const size_t end = next_ + word.size();
  if (IsNameCharacter(CharAt(end))) return false;
  if (!absl::EqualsIgnoreCase(text_.substr(next_, word.size()), word)) return false;
  AdvanceTo(end);
  return true;
}

bool Lexer::TakeKeyword(std::string_view keyword) {
  if (absl::ascii_tolower(Peek()) != absl::ascii_tolower(keyword.front())) return false;
  const char second = PeekSecond();
  return (IsNameStart(second) || second == '%' || PeekName() == keyword) && TakeWord(keyword);
}

void Lexer::Expect(char symbol) {
  if (!Take(symbol)) FailExpecting(Quoted({&symbol, 1}));
}

void Lexer::Expect(std::string_view symbols) {
  if (!Take(symbols)) FailExpecting(Quoted(symbols));
}

std::string_view Lexer::Name(std::string_view what) {
  const std::string_view name = PeekName();
  if (name.empty()) {
    FailExpecting(what);
  } else {
    AdvanceTo(name.data() + name.size() - text_.data());
  }
  return name;
}

std::string_view Lexer::Atom(std::string_view what) {
  if (!IsAtomCharacter(Peek())) FailExpecting(what);
  return TakeUpTo(AtomEnd());
}

int64_t Lexer::Integer() {
  int64_t value = 0;
  const auto [stop, error] =
      std::from_chars(text_.data() + next_, text_.data() + text_.size(), value);
  const size_t end = stop - text_.data();
  const char after = absl::ascii_tolower(CharAt(end));
  if (error == std::errc::result_out_of_range) {
    Fail(next_, absl::StrCat(Quoted(text_.substr(next_, end - next_)), " is out of range"),
         "sizes and attributes must fit a signed 64-bit integer");
  } else if (error != std::errc() || after == '.' || (absl::ascii_isalpha(after) && after != 'x')) {
    FailExpecting("a whole number");
  } else {
    AdvanceTo(end);
  }
  return ok() ? value : 0;
}

std::string_view Lexer::Enclosed() {
  const size_t length = EnclosedLength(text_.substr(next_));
  if (length == 0) {
    Fail(next_, absl::StrCat("this ", text_.substr(next_, 1), " is never closed"),
         "close it; if the file was cut short, copy or dump it again");
    return {};
  }
  return last_enclosed_ = TakeUpTo(next_ + length);
}

std::string_view Lexer::BetweenQuotes() {
  if (!IsQuote(Peek())) FailExpecting("a string in quotes");
  const std::string_view quoted = ok() ? Enclosed() : "";
  return ok() ? quoted.substr(1, quoted.size() - 2) : "";
}

std::string Lexer::Unescaped(std::string_view escaped, size_t place) {
  std::string value;
  if (!absl::CUnescape(escaped, &value)) {
    Fail(place, "this string has an invalid escape sequence", R"(write a backslash as \\)");
  }
  return value;
}

std::string Lexer::String() {
  const size_t start = next_;
  return Unescaped(BetweenQuotes(), start);
}

SharedText Lexer::StringIn(const SharedText& text) {
  const size_t start = next_;
  const std::string_view escaped = BetweenQuotes();
  return absl::StrContains(escaped, '\\') ? SharedText(Unescaped(escaped, start))
                                          : text.Part(escaped);
}

std::string_view Lexer::RawValue() {
  const size_t start = next_;
  while (true) {
    // After a space, only a bracket goes on: a name there starts the next instruction or field.
    const bool is_attached = next_ == start || next_ == taken_end_;
    if (IsOpeningBracket(Peek()) || (is_attached && IsQuote(Peek()))) {
      Enclosed();
    } else if (next_ == start && (Peek() == '%' || Peek() == '#')) {
      AdvanceTo(next_ + 1);
    } else if (is_attached && IsAtomCharacter(Peek())) {
      AdvanceTo(AtomEnd());
    } else if (!Take("<=")) {
      break;
    }
  }
  if (next_ == start) FailExpecting("a value");
  return Since(start);
}

void Lexer::List(char open, char close, absl::FunctionRef<void()> read_item) {
  Expect(open);
  if (!ok() || Take(close)) return;
  do {
    read_item();
  } while (Take(','));
  if (!Take(close)) FailExpecting(absl::StrCat("',' or ", Quoted({&close, 1})));
}

Dims Lexer::Integers(char open, char close) {
  Dims values;
  List(open, close, [&] { values.push_back(Integer()); });
  return values;
}

void Lexer::Skip() {
  if (Peek() == '{' || IsQuote(Peek())) {
    Enclosed();
  } else if (!AtEnd()) {
    AdvanceTo(std::max(NameEnd(), next_ + 1));
  }
}

bool Lexer::Expand(size_t place, int64_t bytes) {
  expansion_bytes_ += bytes;
  if (expansion_bytes_ > kMaxExpansionBytes) {
    Fail(place,
         absl::StrCat("the module's replica groups and omitted shapes expand to more than ",
                      kMaxExpansionBytes >> 20, " MiB"),
         "use fewer devices or smaller tuples, or split the program");
  }
  return ok();
}

void Lexer::Fail(size_t place, std::string_view cause, std::string_view hint) {
  if (!ok()) return;
  failure_ = {place, std::string(cause), std::string(hint)};
  next_ = text_.size();
}

// A value that lacks its closing quote or brace runs on to a later one, and the fault shows there.
std::string Lexer::RunawayHint() {
  constexpr size_t kNearby = 200;
  if (!absl::StrContains(last_enclosed_, '\n')) return "";
  const size_t start = last_enclosed_.data() - text_.data();
  if (next_ > start + last_enclosed_.size() + kNearby) return "";
  const Position opening = Locate(start);
  return absl::StrCat("the ", last_enclosed_.substr(0, 1), " at line ", opening.line, ", column ",
                      opening.column, " runs over several lines; check that it is closed");
}

void Lexer::FailExpecting(std::string_view what, std::string_view hint) {
  if (!ok()) return;
  const std::string advice = hint.empty() ? RunawayHint() : std::string(hint);
  if (AtEnd())
    return Fail(taken_end_, absl::StrCat("expected ", what, ", but the file ends"), advice);
  if (CommentEnd(text_, next_) == kNone) {
    return Fail(next_, "this comment is never closed", "end it with */");
  }
  const size_t end = std::max({NameEnd(), AtomEnd(), next_ + 1});
  Fail(next_, absl::StrCat("expected ", what, ", found ", Quoted(text_.substr(next_, end - next_))),
       absl::ascii_isascii(Peek()) ? advice
                                   : "outside strings and comments HLO is ASCII; retype any curly "
                                     "quote, long dash or non-breaking space here");
}

}  // namespace systola::hlo::text
