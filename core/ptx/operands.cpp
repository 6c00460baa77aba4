#include "core/ptx/operands.h"

#include <fmt/format.h>

#include <bit>
#include <cctype>
#include <charconv>

namespace assay::ptx {
namespace {

template <class Number, class... Format>
Number read_all(const Cursor& in, std::string_view digits, Format... format) {
  Number value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, format...);
  if (error != std::errc() || end != digits.end())
    in.fail(fmt::format("{:?} is not a number", in.peek().text.substr(0, 40)));
  return value;
}

Operand read_number(const Cursor& in) {
  std::string_view text = in.peek().text;
  const int prefix = text.size() > 1 && text[0] == '0' ? std::tolower(text[1]) : 0;
  if (prefix == 'f' || prefix == 'd') {
    const size_t digits = prefix == 'f' ? 8 : 16;
    if (text.size() != digits + 2)
      in.fail(fmt::format("{:?} needs {} hexadecimal digits", text.substr(0, 40), digits));
    return {prefix == 'f' ? Operand::f32 : Operand::f64, "",
            read_all<uint64_t>(in, text.substr(2), 16)};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos)
    return {Operand::f64, "", std::bit_cast<uint64_t>(read_all<double>(in, text))};
  if (text.ends_with('U')) text.remove_suffix(1);
  if (prefix == 'x' || prefix == 'b')
    return {.bits = read_all<uint64_t>(in, text.substr(2), prefix == 'x' ? 16 : 2)};
  return {.bits = read_all<uint64_t>(in, text, text.starts_with('0') ? 8 : 10)};
}

Operand parse_expression(Cursor& in, int least_precedence = 1);

Operand parse_term(Cursor& in) {
  const Cursor::Nesting nesting(in);
  if (in.accept("+")) return parse_term(in);
  if (in.accept("~")) return {.bits = ~parse_term(in).bits};
  if (in.accept("!")) return {.bits = parse_term(in).bits == 0 ? 1U : 0U};
  if (in.accept("WARP_SZ")) return {.bits = 32};
  if (in.accept("-")) {
    Operand term = parse_term(in);
    const uint64_t sign = (term.kind == Operand::f32 ? kF32 : kF64).top_bit();
    term.bits = term.kind == Operand::integer ? -term.bits : term.bits ^ sign;
    return term;
  }
  if (in.accept("(")) {
    Operand inner = parse_expression(in);
    in.expect(")");
    return inner;
  }
  if (in.peek().kind != Token::number) in.fail_expecting("an operand");
  Operand number = read_number(in);
  in.next();
  return number;
}

struct BinaryOperator {
  int precedence;
  uint64_t (*apply)(uint64_t, uint64_t);
};

const BinaryOperator* find_operator(std::string_view mark) {
  using U = uint64_t;
  static const std::map<std::string_view, BinaryOperator> operators{
      {"|", {1, [](U a, U b) { return a | b; }}},
      {"^", {2, [](U a, U b) { return a ^ b; }}},
      {"&", {3, [](U a, U b) { return a & b; }}},
      {"<<", {4, [](U a, U b) { return a << (b % 64); }}},
      {">>", {4, [](U a, U b) { return static_cast<U>(static_cast<int64_t>(a) >> (b % 64)); }}},
      {"+", {5, [](U a, U b) { return a + b; }}},
      {"-", {5, [](U a, U b) { return a - b; }}},
      {"*", {6, [](U a, U b) { return a * b; }}}};
  const auto found = operators.find(mark);
  return found == operators.end() ? nullptr : &found->second;
}

Operand parse_expression(Cursor& in, int least_precedence) {
  Operand left = parse_term(in);
  while (const BinaryOperator* binary = find_operator(in.peek().text)) {
    if (binary->precedence < least_precedence) return left;
    in.next();
    const Operand right = parse_expression(in, binary->precedence + 1);
    if (left.kind != Operand::integer || right.kind != Operand::integer)
      in.fail_lacking("arithmetic on floating-point constants");
    left.bits = binary->apply(left.bits, right.bits);
  }
  if (in.peek().kind == Token::mark && in.peek().text.find_first_of("/%?") == 0)
    in.fail_lacking(fmt::format("'{}' in a constant", in.peek().text));
  return left;
}

bool is_at_name(const Cursor& in, size_t ahead = 0) {
  return in.peek(ahead).kind == Token::word && in.peek(ahead).text != "WARP_SZ";
}

Operand parse_name(Cursor& in) {
  Operand operand{Operand::name};
  operand.is_negated = in.accept("!");
  operand.is_generic = in.peek(1).text == "(" && in.accept("generic") && in.accept("(");
  const int line = in.peek().line;
  operand.text = in.expect(Token::word, "a name");
  if (operand.is_generic) in.expect(")");
  if (in.peek().kind == Token::directive && in.peek().line == line) operand.text += in.next().text;
  if (in.peek().text == "[") in.fail_lacking("an array's element as an operand");
  if (in.peek().text == "+" || in.peek().text == "-") operand.bits = parse_expression(in).bits;
  return operand;
}

Operand parse_list(Cursor& in, std::string_view close) {
  Operand list{Operand::list};
  if (in.accept(close)) return list;
  do {
    list.items.push_back(parse_operand(in));
  } while (in.accept(","));
  in.expect(close);
  return list;
}

Operand parse_address(Cursor& in) {
  Operand address = is_at_name(in) ? parse_name(in) : parse_expression(in);
  address.kind = Operand::address;
  // Textures and tensor maps go on with coordinates.
  if (in.accept(",")) {
    address.items = parse_list(in, "]").items;
  } else {
    in.expect("]");
  }
  return address;
}

Operand parse_single(Cursor& in) {
  if (in.accept("[")) return parse_address(in);
  if (in.accept("{")) return parse_list(in, "}");
  if ((is_at_name(in, 1) || in.peek(1).text == ")") && in.accept("(")) return parse_list(in, ")");
  if (is_at_name(in, in.peek().text == "!" ? 1 : 0)) return parse_name(in);
  return parse_expression(in);
}

}  // namespace

Operand parse_operand(Cursor& in) {
  const Cursor::Nesting nesting(in);
  Operand first = parse_single(in);
  if (!in.accept("|")) return first;
  Operand pair{Operand::pair};
  pair.items.push_back(std::move(first));
  pair.items.push_back(parse_name(in));
  return pair;
}

int64_t parse_count(Cursor& in, int64_t most) {
  if (in.peek().kind != Token::number && in.peek().text != "(") in.fail_expecting("a number");
  const Operand count = parse_expression(in);
  if (count.kind != Operand::integer || count.bits > static_cast<uint64_t>(most))
    in.fail(fmt::format("expected a whole number from 0 to {}", most));
  return static_cast<int64_t>(count.bits);
}

}  // namespace assay::ptx
