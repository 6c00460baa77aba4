#include "core/tensor/lexer.h"

#include <algorithm>
#include <charconv>

#include "core/tensor/type.h"

namespace assay::tensor {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return is_identifier({&c, 1}); }
bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; }

/// Every value holds its own copy of its axes' names.
Token of_bounded_length(Token token) {
  constexpr size_t kLongestName = 128;
  if (token.text.size() > kLongestName) {
    throw ParseError(token.place, "a name of {} bytes is over the limit of {}", token.text.size(),
                     kLongestName);
  }
  return token;
}

}  // namespace

std::string Token::describe() const {
  constexpr size_t kMostShown = 40;
  if (kind == line_end) return "the end of the line";
  if (kind == file_end) return "the end of the file";
  return kind == string ? quoted(text.substr(0, kMostShown))
                        : "'" + text.substr(0, kMostShown) + "'";
}

Lexer::Lexer(std::string_view text) : rest_(text) {
  current_ = scan();
  following_ = scan();
}

Token Lexer::take() {
  Token taken = std::move(current_);
  current_ = std::move(following_);
  following_ = scan();
  return taken;
}

bool Lexer::accept(std::string_view spelling) {
  if (!current_.is(spelling)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view spelling) {
  if (!accept(spelling)) fail_expecting(fmt::format("'{}'", spelling));
}

Token Lexer::expect(Token::Kind kind, std::string_view what) {
  if (current_.kind != kind) fail_expecting(what);
  return take();
}

void Lexer::fail_expecting(std::string_view what) const {
  throw ParseError(current_.place, "expected {}, not {}", what, current_.describe());
}

std::string Lexer::advance(size_t bytes) {
  const std::string_view passed = rest_.substr(0, bytes);
  for (const char c : passed) {
    if (c == '\n') {
      place_ = {place_.line + 1, 1};
    } else if (!continues_character(c)) {
      ++place_.column;
    }
  }
  rest_.remove_prefix(passed.size());
  return std::string(passed);
}

void Lexer::skip_blanks() {
  while (true) {
    advance(rest_.find_first_not_of(open_brackets_ > 0 ? " \t\r\n" : " \t\r"));
    if (!rest_.starts_with('#')) return;
    advance(rest_.find('\n'));
  }
}

Token Lexer::scan() {
  skip_blanks();
  const Place start = place_;
  if (rest_.empty()) return {Token::file_end, "", start};
  const char first = rest_.front();
  if (first == '\n') return {Token::line_end, advance(1), start};
  if (first == '"') return of_bounded_length({Token::string, scan_string(), start});
  if (starts_name(first)) return of_bounded_length({Token::name, scan_word(false), start});
  if (is_digit(first) || (first == '.' && rest_.size() > 1 && is_digit(rest_[1])))
    return {Token::number, scan_word(true), start};
  return {Token::symbol, scan_symbol(), start};
}

std::string Lexer::scan_word(bool is_number) {
  const auto belongs = [&](size_t i) {
    const char c = rest_[i];
    if (starts_name(c) || is_digit(c)) return true;
    const bool follows_exponent =
        (rest_[i - 1] == 'e' || rest_[i - 1] == 'E') && !rest_.starts_with("0x");
    return is_number && (c == '.' || ((c == '+' || c == '-') && follows_exponent));
  };
  size_t length = 1;
  while (length < rest_.size() && belongs(length)) ++length;
  return advance(length);
}

std::string Lexer::scan_string() {
  const Place start = place_;
  advance(1);
  std::string text;
  while (true) {
    text += advance(rest_.find_first_of("\"\\\r\n"));
    if (rest_.starts_with('"')) break;
    if (!rest_.starts_with('\\')) throw ParseError(start, "this string is not closed");
    uint8_t byte = 0;
    if (rest_.size() < 4 || rest_[1] != 'x' ||
        std::from_chars(&rest_[2], &rest_[2] + 2, byte, 16).ptr != &rest_[2] + 2) {
      throw ParseError(place_, "an escape is \\x and two hexadecimal digits");
    }
    text += static_cast<char>(byte);
    advance(4);
  }
  advance(1);
  return text;
}

std::string Lexer::scan_symbol() {
  for (const std::string_view pair : {"<=", ">=", "==", "!="}) {
    if (rest_.starts_with(pair)) return advance(2);
  }
  const char c = rest_.front();
  if (std::string_view("()[]{},:=+-*/<>").find(c) == std::string_view::npos) {
    size_t length = 1;
    while (length < std::min<size_t>(rest_.size(), 4) && continues_character(rest_[length]))
      ++length;
    throw ParseError(place_, "{:?} has no meaning here", rest_.substr(0, length));
  }
  if (c == '(' || c == '[') ++open_brackets_;
  if (c == ')' || c == ']') --open_brackets_;
  return advance(1);
}

}  // namespace assay::tensor
