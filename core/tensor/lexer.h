#pragma once

#include <string>

#include "core/base/error.h"

namespace assay::tensor {

/// Both count from 1. A column counts characters, not bytes.
struct Place {
  int64_t line = 1;
  int64_t column = 1;
};

/// Its message begins "LINE:COLUMN: ".
class ParseError : public InputError {
 public:
  template <class... Args>
  ParseError(Place where, fmt::format_string<Args...> format, Args&&... args)
      : InputError("{}:{}: {}", where.line, where.column,
                   fmt::format(format, std::forward<Args>(args)...)) {}
};

struct Token {
  enum Kind : uint8_t { name, string, number, symbol, line_end, file_end };

  Kind kind = file_end;
  /// Of a string, without its quotes and escapes.
  std::string text;
  Place place;

  /// Whether it is this symbol or word.
  bool is(std::string_view spelling) const { return kind != string && text == spelling; }
  std::string describe() const;
};

/// Splits the text form into tokens. Skips comments, and line ends inside ( ) and [ ].
/// Everything throws ParseError.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return current_; }
  const Token& peek_second() const { return following_; }
  Token take();
  /// Takes the next token if it is this symbol or word.
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  Token expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  Token scan();
  void skip_blanks();
  std::string scan_word(bool is_number);
  std::string scan_string();
  std::string scan_symbol();
  std::string advance(size_t bytes);

  std::string_view rest_;
  Place place_;
  int64_t open_brackets_ = 0;
  Token current_;
  Token following_;
};

}  // namespace assay::tensor
