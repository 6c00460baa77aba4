#pragma once

// The parser's state. parse.cpp reads statements, parse_expressions.cpp the operators and literals,
// and parse_calls.cpp the named operations.

#include <algorithm>
#include <utility>

#include "core/tensor/layer.h"
#include "core/tensor/parse.h"

namespace assay::tensor {

/// A value of the program, or a number that has yet to meet a type. A long double holds every
/// double and every i64.
struct Term {
  Place place;
  std::optional<ValueId> value;
  long double number = 0;
};

/// A call as it is read.
struct Call {
  Token name;
  /// Each keyword sets one of its members.
  Attributes attributes;
  std::vector<Term> operands;
  /// The keywords that were given.
  Named<Place> keywords;
};

class Parser {
 public:
  Parser(std::string_view text, const ParseOptions& options) : in_(text), options_(options) {}

  ParsedProgram parse_file();

 private:
  /// Also the most sizes, and the most inputs.
  static constexpr int64_t kLongestList = 1024;

  /// The program, or a scan's body.
  struct Scope {
    Scope(std::string name, const Limits& limits) : recorder(std::move(name), limits) {}

    Recorder recorder;
    Named<ValueId> values;
    /// Unlike values, these can be seen from the scans within.
    Named<long double> numbers;
  };

  // Statements.
  void parse_version();
  void skip_empty_lines();
  Program parse_statements();
  bool accept_keyword(std::string_view word);
  void end_statement();
  void parse_size();
  void declare_size(const std::string& name, int64_t value);
  /// Declares an ambient size at its first use.
  bool is_size(const std::string& name);
  void parse_input();
  void parse_range(const std::string& input, const Type& type);
  ValueId parse_output(size_t index);
  void parse_assignment();
  ValueId parse_scan();
  void define(const Token& name, ValueId value);
  void require_unused(const Token& name) const;

  // Types.
  std::string parse_name(std::string_view what);
  Type parse_type(Names* sizes = nullptr);
  /// Appends to `sizes`, if given, what each extent follows.
  Axes parse_axes(Names* sizes = nullptr);
  DType parse_dtype_name();
  int64_t parse_integer();
  int64_t parse_count();

  // Items separated by commas.
  /// Up to `closer`.
  void parse_list(std::string_view closer, const std::function<void()>& parse_item,
                  int64_t most = kLongestList);
  /// One or more, with no brackets.
  void parse_series(const std::function<void()>& parse_item);
  /// For the item at the present token.
  void require_room(std::string_view what, size_t taken, int64_t most) const;

  // Expressions.
  Term parse_expression();
  Term parse_sum();
  Term parse_product();
  Term parse_factor();
  Term parse_primary();
  Term look_up(const Token& name);
  Term apply(Place place, Attributes operation, const std::vector<Term>& operands);
  ValueIds conform(Place place, const std::vector<Term>& operands, bool has_predicate);
  ValueId value_of(const Term& term, const std::optional<Type>& type_for_number = {});
  static Scalar scalar_of(const Term& number, DType dtype);
  /// Gives an error the place that it belongs to.
  ValueId emit(Place place, const std::function<Operation()>& make);
  const Type& type_of(ValueId value) const { return program().type_of(value); }
  const Program& program() const { return scopes_.back().recorder.recorded(); }

  // Calls.
  Term parse_call();
  void parse_arguments(Call& call);
  void parse_keyword(Call& call);
  /// Each overload reads one type of keyword's value.
  void read(std::string& axis) { axis = parse_name("an axis"); }
  void read(Axes& axes) { axes = parse_axes(); }
  void read(Type& type) { type = parse_type(); }
  void read(DType& dtype) { dtype = parse_dtype_name(); }
  void read(int64_t& number) { number = parse_integer(); }
  void read(std::optional<int64_t>& number) { number = parse_integer(); }
  void read(size_t& count) { count = parse_count(); }
  void read(int& version);
  void read(bool& flag);
  void read(Rounding& rounding);
  void read(Names& names);
  void read(AxisPairs& pairs);
  void read(Integers& numbers);
  Operation build(Call& call);
  Term parse_constant(Place place);
  Scalar parse_element(DType dtype);
  /// A list at this depth of brackets.
  void parse_elements(const Type& type, size_t depth, std::vector<std::byte>& bytes);

  /// Bounds the parser's own recursion.
  class Descent;

  Lexer in_;
  const ParseOptions& options_;
  std::deque<Scope> scopes_;
  Sizes sizes_;
  std::vector<DeclaredSize> declared_;
  std::vector<Names> parameter_sizes_;
  Named<InputRange> ranges_;
  std::map<size_t, std::string> updates_;
  size_t listed_elements_ = 0;
  int depth_ = 0;
};

class Parser::Descent {
 public:
  explicit Descent(Parser& parser) : depth_(parser.depth_) {
    constexpr int kDeepest = 100;
    if (depth_ == kDeepest)
      throw ParseError(parser.in_.peek().place, "this is nested over {} deep", kDeepest);
    ++depth_;
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --depth_; }

 private:
  int& depth_;
};

/// Runs `action`, and gives any error of its that has no place this one.
template <class Action>
auto located(Place place, const Action& action) {
  try {
    return action();
  } catch (const ParseError&) {
    throw;
  } catch (const InputError& error) {
    throw ParseError(place, "{}", error.what());
  }
}

}  // namespace assay::tensor
