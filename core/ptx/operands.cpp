#include "core/ptx/operands.h"

#include "core/ptx/constants.h"

namespace assay::ptx {
namespace {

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
  while (in.accept("[")) {
    parse_operand(in);
    in.expect("]");
    operand = {Operand::unsupported, "an array's element as an operand"};
  }
  if (in.peek().text == "+" || in.peek().text == "-") operand.bits = parse_constant(in).bits;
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
  Operand address = is_at_name(in) ? parse_name(in) : parse_constant(in);
  if (address.kind != Operand::unsupported) address.kind = Operand::address;
  // Textures and tensor maps go on with coordinates.
  if (in.accept(",")) {
    address.items = parse_list(in, "]").items;
  } else {
    in.expect("]");
  }
  // The address is the same on every device, and there is only one.
  in.accept(".unified");
  return address;
}

/// An initialiser's `0xff00(name + 4)`.
Operand parse_masked(Cursor& in) {
  const uint64_t mask = parse_constant(in).bits;
  if (mask == 0) in.fail("a mask cannot be 0");
  in.expect("(");
  Operand whole = parse_operand(in);
  in.expect(")");
  whole.mask = mask;
  return whole;
}

Operand parse_single(Cursor& in) {
  if (in.accept("[")) return parse_address(in);
  if (in.accept("{")) return parse_list(in, "}");
  if ((is_at_name(in, 1) || in.peek(1).text == ")") && in.accept("(")) return parse_list(in, ")");
  if (is_at_name(in, 1) && in.accept("-")) {
    parse_name(in);
    return {Operand::unsupported, "a minus sign before a register"};
  }
  if (is_at_name(in, in.peek().text == "!" ? 1 : 0)) return parse_name(in);
  if (in.peek().kind == Token::number && in.peek(1).text == "(") return parse_masked(in);
  return parse_constant(in);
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

Operand parse_call_operand(Cursor& in) {
  return in.accept("(") ? parse_list(in, ")") : parse_operand(in);
}

}  // namespace assay::ptx
