#pragma once

#include <string>
#include <vector>

#include "core/ptx/syntax.h"

namespace assay::ptx {

struct Token {
  enum Kind : uint8_t {
    word,       ///< ld, %r1, $L__BB0_2
    directive,  ///< .global, .shared::cta
    number,
    string,  ///< With its quotes.
    mark,    ///< Any other character, or an operator of two.
    unclosed,
    end,
  };

  Kind kind;
  std::string_view text;
  int line;
};

/// Takes any text up to a limit, past which it throws InputError. The last token is `end`.
std::vector<Token> tokenize(std::string_view text);

/// A parser's place among the tokens.
class Cursor {
 public:
  Cursor(std::string_view text, std::string file)
      : tokens_(tokenize(text)), file_(std::move(file)) {}

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  const Token& next();
  /// How many tokens it has passed.
  int64_t position() const { return static_cast<int64_t>(next_); }
  /// Takes the next token if it has this text.
  bool accept(std::string_view text);
  /// These throw BuildError for anything else.
  void expect(std::string_view text);
  std::string expect(Token::Kind kind, std::string_view what);

  /// Passes over the rest of the present line.
  void skip_line();

  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;
  [[noreturn]] void fail_lacking(std::string_view what) const;
  /// Throws Unavailable, naming the limit, as a GPU may well take more.
  void require_within(int64_t limit, int64_t amount, std::string_view what) const;

  /// Held while a parser is inside brackets, so that no text can overflow the stack.
  class Nesting {
   public:
    explicit Nesting(Cursor& cursor);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --cursor_.depth_; }

   private:
    Cursor& cursor_;
  };

 private:
  std::vector<Token> tokens_;
  std::string file_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace assay::ptx
