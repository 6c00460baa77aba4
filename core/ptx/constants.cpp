#include "core/ptx/constants.h"

#include <fmt/format.h>

#include <bit>
#include <cctype>
#include <charconv>

namespace assay::ptx {
namespace {

struct Constant {
  /// An f32 is one written as 0f..., which keeps its bits.
  enum Kind : uint8_t { s64, u64, f32, f64 };

  Kind kind;
  uint64_t bits;

  static Constant truth(bool holds) { return {s64, holds ? 1U : 0U}; }
  static Constant of(double value) { return {f64, std::bit_cast<uint64_t>(value)}; }

  bool is_integer() const { return kind <= u64; }
  int64_t as_signed() const { return static_cast<int64_t>(bits); }
  double as_real() const {
    return kind == f32 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                       : std::bit_cast<double>(bits);
  }
};

[[noreturn]] void fail_number(const Cursor& in) {
  in.fail(fmt::format("{:?} is not a number", in.peek().text.substr(0, 40)));
}

uint64_t read_digits(const Cursor& in, std::string_view digits, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error == std::errc::result_out_of_range) in.fail_lacking("a literal of over 64 bits");
  if (error != std::errc() || end != digits.end()) fail_number(in);
  return value;
}

Constant read_number(const Cursor& in) {
  std::string_view text = in.peek().text;
  const int prefix = text.size() > 1 && text[0] == '0' ? std::tolower(text[1]) : 0;
  if (prefix == 'f' || prefix == 'd') {
    const size_t digits = prefix == 'f' ? 8 : 16;
    if (text.size() != digits + 2)
      in.fail(fmt::format("{:?} needs {} hexadecimal digits", text.substr(0, 40), digits));
    return {prefix == 'f' ? Constant::f32 : Constant::f64, read_digits(in, text.substr(2), 16)};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) fail_number(in);
    return Constant::of(value);
  }
  const bool has_suffix = text.ends_with('U');
  if (has_suffix) text.remove_suffix(1);
  const uint64_t bits = prefix == 'x' || prefix == 'b'
                            ? read_digits(in, text.substr(2), prefix == 'x' ? 16 : 2)
                            : read_digits(in, text, text.starts_with('0') ? 8 : 10);
  return {has_suffix || bits > INT64_MAX ? Constant::u64 : Constant::s64, bits};
}

uint64_t integer_for(const Cursor& in, std::string_view mark, const Constant& operand) {
  if (!operand.is_integer()) in.fail(fmt::format("'{}' takes only integers", mark));
  return operand.bits;
}

Constant parse_conditional(Cursor& in);

Constant parse_term(Cursor& in) {
  const Cursor::Nesting nesting(in);
  if (in.accept("+")) return parse_term(in);
  if (in.accept("~")) return {Constant::u64, ~integer_for(in, "~", parse_term(in))};
  if (in.accept("!")) return Constant::truth(integer_for(in, "!", parse_term(in)) == 0);
  if (in.accept("WARP_SZ")) return {Constant::s64, 32};
  if (in.accept("-")) {
    Constant term = parse_term(in);
    const uint64_t sign = (term.kind == Constant::f32 ? kF32 : kF64).top_bit();
    term.bits = term.is_integer() ? -term.bits : term.bits ^ sign;
    return term;
  }
  if (in.accept("(")) {
    const std::string_view cast = in.peek().text;
    if (in.accept(".s64") || in.accept(".u64")) {
      in.expect(")");
      return {cast == ".s64" ? Constant::s64 : Constant::u64,
              integer_for(in, cast, parse_term(in))};
    }
    const Constant inner = parse_conditional(in);
    in.expect(")");
    return inner;
  }
  if (in.peek().kind != Token::number) in.fail_expecting("an operand");
  const Constant number = read_number(in);
  in.next();
  return number;
}

/// As in C. It is 0 for what is no binary operator.
int precedence_of(std::string_view mark) {
  static const std::map<std::string_view, int> levels{
      {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4},  {"&", 5},  {"==", 6},
      {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7}, {">=", 7}, {"<<", 8},
      {">>", 8}, {"+", 9},  {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10}};
  const auto found = levels.find(mark);
  return found == levels.end() ? 0 : found->second;
}

/// Nothing unless the mark is a comparison.
template <class Number>
std::optional<bool> compare(std::string_view mark, Number a, Number b) {
  if (mark == "==" || mark == "!=") return (a == b) == (mark == "==");
  if (mark == "<" || mark == "<=") return a < b || (mark == "<=" && a == b);
  if (mark == ">" || mark == ">=") return a > b || (mark == ">=" && a == b);
  return std::nullopt;
}

Constant apply_to_reals(const Cursor& in, std::string_view mark, double a, double b) {
  if (const std::optional<bool> holds = compare(mark, a, b)) return Constant::truth(*holds);
  if (mark == "+" || mark == "-") return Constant::of(mark == "+" ? a + b : a - b);
  if (mark == "*" || mark == "/") return Constant::of(mark == "*" ? a * b : a / b);
  in.fail(fmt::format("'{}' takes only integers", mark));
}

/// The usual arithmetic conversions.
Constant::Kind common_kind(const Constant& a, const Constant& b) {
  return std::max(a.kind, b.kind);
}

Constant divide(const Cursor& in, std::string_view mark, const Constant& a, const Constant& b) {
  if (b.bits == 0) in.fail("a constant is divided by zero");
  if (mark == "%") return {Constant::u64, a.bits % b.bits};
  if (common_kind(a, b) == Constant::u64) return {Constant::u64, a.bits / b.bits};
  // Dividing the least integer by -1 would trap.
  return {Constant::s64,
          b.as_signed() == -1 ? -a.bits : static_cast<uint64_t>(a.as_signed() / b.as_signed())};
}

Constant apply_to_integers(const Cursor& in, std::string_view mark, const Constant& a,
                           const Constant& b) {
  const Constant::Kind kind = common_kind(a, b);
  if (const std::optional<bool> holds = kind == Constant::u64
                                            ? compare(mark, a.bits, b.bits)
                                            : compare(mark, a.as_signed(), b.as_signed()))
    return Constant::truth(*holds);
  if (mark == "&&") return Constant::truth(a.bits != 0 && b.bits != 0);
  if (mark == "||") return Constant::truth(a.bits != 0 || b.bits != 0);
  const uint64_t shift = b.bits % 64;
  switch (mark.front()) {
    case '<': return {a.kind, a.bits << shift};
    case '>':
      return {a.kind, a.kind == Constant::u64 ? a.bits >> shift
                                              : static_cast<uint64_t>(a.as_signed() >> shift)};
    case '|': return {kind, a.bits | b.bits};
    case '^': return {kind, a.bits ^ b.bits};
    case '&': return {kind, a.bits & b.bits};
    case '+': return {kind, a.bits + b.bits};
    case '-': return {kind, a.bits - b.bits};
    case '*': return {kind, a.bits * b.bits};
    default: return divide(in, mark, a, b);
  }
}

void require_alike(const Cursor& in, std::string_view mark, const Constant& a, const Constant& b) {
  if (a.is_integer() != b.is_integer())
    in.fail(fmt::format("'{}' cannot mix an integer with a floating-point number", mark));
}

Constant parse_binary(Cursor& in, int least_precedence) {
  Constant left = parse_term(in);
  while (precedence_of(in.peek().text) >= least_precedence) {
    const std::string_view mark = in.next().text;
    const Constant right = parse_binary(in, precedence_of(mark) + 1);
    require_alike(in, mark, left, right);
    left = left.is_integer() ? apply_to_integers(in, mark, left, right)
                             : apply_to_reals(in, mark, left.as_real(), right.as_real());
  }
  return left;
}

Constant parse_conditional(Cursor& in) {
  const Constant condition = parse_binary(in, 1);
  if (!in.accept("?")) return condition;
  const Cursor::Nesting nesting(in);
  const Constant first = parse_conditional(in);
  in.expect(":");
  const Constant second = parse_conditional(in);
  require_alike(in, "?", first, second);
  Constant chosen = integer_for(in, "?", condition) != 0 ? first : second;
  if (chosen.is_integer()) chosen.kind = common_kind(first, second);
  return chosen;
}

int64_t count_from(const Cursor& in, const Constant& count, int64_t most) {
  if (!count.is_integer() || count.bits > static_cast<uint64_t>(most))
    in.fail(fmt::format("expected a whole number from 0 to {}", most));
  return count.as_signed();
}

}  // namespace

Operand parse_constant(Cursor& in) {
  const Constant value = parse_conditional(in);
  if (value.is_integer()) return {.bits = value.bits};
  return {value.kind == Constant::f32 ? Operand::f32 : Operand::f64, "", value.bits};
}

int64_t parse_count(Cursor& in, int64_t most) {
  if (in.peek().kind != Token::number && in.peek().text != "(" && in.peek().text != "WARP_SZ")
    in.fail_expecting("a number");
  return count_from(in, parse_conditional(in), most);
}

std::optional<int64_t> parse_range(Cursor& in) {
  if (!in.accept("<")) return std::nullopt;
  // The closing bracket is no comparison.
  const int64_t count = count_from(in, parse_binary(in, precedence_of(">") + 1), INT32_MAX);
  in.expect(">");
  return count;
}

}  // namespace assay::ptx
