#include "core/ptx/lexer.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/base/error.h"

namespace assay::ptx {
namespace {

constexpr size_t kNever = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

size_t end_of_word(std::string_view text, size_t from) {
  return std::find_if_not(text.begin() + from, text.end(), is_in_word) - text.begin();
}

size_t end_of_number(std::string_view text) {
  size_t end = end_of_word(text, 0);
  if (end > 1 && std::string_view("xXfFdDbB").find(text[1]) != kNever) return end;
  if (text.substr(end).starts_with('.')) end = end_of_word(text, end + 1);
  const bool has_signed_exponent = (text[end - 1] == 'e' || text[end - 1] == 'E') &&
                                   text.substr(end, 1).find_first_of("+-") == 0;
  return has_signed_exponent ? end_of_word(text, end + 1) : end;
}

Token string_at(std::string_view text) {
  for (size_t at = 1; at < text.size() && text[at] != '\n'; at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') return {Token::string, text.substr(0, at + 1)};
  }
  return {Token::unclosed, text.substr(0, 1)};
}

/// As in `.5` or `.5e3`, but not in the modifier `.2d`.
bool starts_with_fraction(std::string_view text) {
  if (text.size() < 2 || text[0] != '.' || !is_digit(text[1])) return false;
  const std::string_view word = text.substr(1, end_of_word(text, 1) - 1);
  return word.find_first_not_of("0123456789eE") == kNever;
}

Token mark_at(std::string_view text) {
  constexpr std::array<std::string_view, 8> kPairs{"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
  return {Token::mark, text.substr(0, std::ranges::count(kPairs, text.substr(0, 2)) > 0 ? 2 : 1)};
}

Token token_at(std::string_view text) {
  const char first = text.front();
  if (first == '"') return string_at(text);
  if (text.starts_with("/*")) return {Token::unclosed, text.substr(0, 2)};
  if (is_digit(first) || starts_with_fraction(text))
    return {Token::number, text.substr(0, end_of_number(text))};
  size_t end = end_of_word(text, 1);
  if (is_in_word(first) || (first == '%' && end > 1)) return {Token::word, text.substr(0, end)};
  if (first != '.' || end == 1) return mark_at(text);
  while (text.substr(end).starts_with("::")) end = end_of_word(text, end + 2);
  return {Token::directive, text.substr(0, end)};
}

/// Of the blank or the comment that the text starts with, or 0.
size_t gap_at(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) {
    const size_t close = text.find("*/", 2);
    return close == kNever ? 0 : close + 2;
  }
  // PTX that was written out from a C string may keep its terminator.
  return std::isspace(static_cast<unsigned char>(text.front())) != 0 || text.front() == '\0' ? 1
                                                                                             : 0;
}

}  // namespace

void fail_malformed(std::string_view file, int line, std::string_view cause) {
  throw BuildError("{}:{}: {}", file, line, cause);
}

void fail_unsupported(std::string_view place, std::string_view what) {
  throw Unsupported(place, what);
}

std::vector<Token> tokenize(std::string_view text) {
  constexpr size_t kMostTokens = 8'000'000;
  std::vector<Token> tokens;
  bool is_in_asm = false;
  for (int line = 1; !text.empty();) {
    size_t length = gap_at(text);
    if (length > 1)
      is_in_asm = text.starts_with("// begin inline asm") ||
                  (is_in_asm && !text.starts_with("// end inline asm"));
    // Newer LLVMs give each line of an inline asm the next line of the source, whatever that holds.
    if (is_in_asm && (text.starts_with(".loc\t") || text.starts_with(".loc ")))
      length = std::min(text.find('\n'), text.size());
    if (length == 0) {
      if (tokens.size() == kMostTokens)
        throw InputError("the PTX is over the limit of {} tokens", kMostTokens);
      tokens.push_back(token_at(text));
      tokens.back().line = line;
      if (tokens.back().kind == Token::unclosed) break;
      length = tokens.back().text.size();
    }
    line += static_cast<int>(std::ranges::count(text.substr(0, length), '\n'));
    text.remove_prefix(length);
  }
  tokens.push_back({Token::end, "", tokens.empty() ? 1 : tokens.back().line});
  return tokens;
}

const Token& Cursor::next() {
  const Token& token = peek();
  next_ = std::min(next_ + 1, tokens_.size() - 1);
  return token;
}

bool Cursor::accept(std::string_view text) {
  if (peek().text != text) return false;
  next();
  return true;
}

void Cursor::expect(std::string_view text) {
  if (accept(text)) return;
  // What is missing belongs after the last token, which may be on an earlier line.
  if (text == ";" && next_ > 0 && tokens_[next_ - 1].line < peek().line)
    fail_malformed(file_, tokens_[next_ - 1].line, "a ';' is missing");
  fail_expecting(fmt::format("'{}'", text));
}

std::string Cursor::expect(Token::Kind kind, std::string_view what) {
  if (peek().kind != kind) fail_expecting(what);
  return std::string(next().text);
}

void Cursor::skip_line() {
  for (const int line = peek().line; peek().line == line && peek().kind != Token::end;) next();
}

void Cursor::fail(std::string_view cause) const { fail_malformed(file_, peek().line, cause); }

void Cursor::fail_expecting(std::string_view what) const {
  if (peek().kind == Token::unclosed) fail(fmt::format("a {} is never closed", peek().text));
  if (peek().kind == Token::end) fail(fmt::format("expected {}, but the file ends", what));
  fail(fmt::format("expected {}, but found {:?}", what, peek().text.substr(0, 40)));
}

void Cursor::require_within(int64_t limit, int64_t amount, std::string_view what) const {
  if (amount > limit) fail_lacking(fmt::format("over {} {}", limit, what));
}

void Cursor::fail_lacking(std::string_view what) const {
  fail_unsupported(fmt::format("{}:{}", file_, peek().line), what);
}

Cursor::Nesting::Nesting(Cursor& cursor) : cursor_(cursor) {
  constexpr int kDeepest = 200;
  cursor.require_within(kDeepest, ++cursor.depth_, "brackets within one another");
}

}  // namespace assay::ptx
