#include <charconv>
#include <cmath>

#include "core/tensor/emitter.h"
#include "core/tensor/parser.h"

namespace assay::tensor {
namespace {

long double read_number(const Token& token) {
  const char* end = token.text.data() + token.text.size();
  uint64_t whole = 0;
  if (const auto read = std::from_chars(token.text.data(), end, whole);
      read.ec == std::errc() && read.ptr == end) {
    return whole;
  }
  double real = 0;
  const auto read = std::from_chars(token.text.data(), end, real);
  if (read.ptr != end) throw ParseError(token.place, "{} is not a number", token.describe());
  if (read.ec != std::errc())
    throw ParseError(token.place, "{} does not fit f64", token.describe());
  return real;
}

/// The arithmetic that sizes and scale factors need, before any dtype is known.
std::optional<long double> calculate(const Operation& operation, const std::vector<Term>& terms) {
  const long double a = terms.front().number;
  const long double b = terms.back().number;
  const std::string_view name = mnemonic(operation);
  if (name == "neg") return -a;
  if (name == "sqrt") return std::sqrt(a);
  if (name == "rsqrt") return 1 / std::sqrt(a);
  if (name == "floor") return std::floor(a);
  if (name == "log") return std::log(a);
  if (name == "add") return a + b;
  if (name == "sub") return a - b;
  if (name == "mul") return a * b;
  if (name == "div") return a / b;
  return std::nullopt;
}

}  // namespace

Term Parser::parse_expression() {
  constexpr auto kSymbols = enum_names<Compare::Op>("<", "<=", ">", ">=", "==", "!=");
  const Term left = parse_sum();
  const std::optional<Compare::Op> op = kSymbols.parse(in_.peek().text);
  if (!op || in_.peek().kind != Token::symbol) return left;
  const Place place = in_.take().place;
  return apply(place, Compare{*op}, {left, parse_sum()});
}

Term Parser::parse_sum() {
  Term sum = parse_product();
  while (in_.peek().is("+") || in_.peek().is("-")) {
    const Token sign = in_.take();
    sum =
        apply(sign.place, Binary{sign.is("+") ? Binary::add : Binary::sub}, {sum, parse_product()});
  }
  return sum;
}

Term Parser::parse_product() {
  Term product = parse_factor();
  while (in_.peek().is("*") || in_.peek().is("/")) {
    const Token sign = in_.take();
    product = apply(sign.place, Binary{sign.is("*") ? Binary::mul : Binary::div},
                    {product, parse_factor()});
  }
  return product;
}

Term Parser::parse_factor() {
  const Descent descent(*this);
  if (!in_.peek().is("-")) return parse_primary();
  const Place place = in_.take().place;
  return apply(place, Unary{Unary::neg}, {parse_factor()});
}

Term Parser::parse_primary() {
  if (in_.accept("(")) {
    const Term inner = parse_expression();
    in_.expect(")");
    return inner;
  }
  if (in_.peek().kind == Token::number) {
    const Token token = in_.take();
    return {token.place, {}, read_number(token)};
  }
  if (in_.peek().kind == Token::name && in_.peek_second().is("(")) return parse_call();
  return look_up(in_.expect(Token::name, "a value"));
}

Term Parser::look_up(const Token& name) {
  static const Named<long double> words{
      {"inf", HUGE_VALL}, {"nan", NAN}, {"true", 1}, {"false", 0}};
  const Named<ValueId>& values = scopes_.back().values;
  if (values.contains(name.text)) return {name.place, values.at(name.text)};
  for (const Scope& scope : scopes_) {
    if (scope.numbers.contains(name.text)) return {name.place, {}, scope.numbers.at(name.text)};
  }
  if (is_size(name.text)) return {name.place, {}, static_cast<long double>(sizes_.at(name.text))};
  if (words.contains(name.text)) return {name.place, {}, words.at(name.text)};
  for (const Scope& outer : scopes_) {
    if (outer.values.contains(name.text))
      throw ParseError(name.place, "{} is outside this scan: make it a carry", name.describe());
  }
  throw ParseError(name.place, "{} is not defined", name.describe());
}

Term Parser::apply(Place place, Attributes operation, const std::vector<Term>& operands) {
  Operation applied{std::move(operation)};
  if (std::ranges::none_of(operands, [](const Term& term) { return term.value.has_value(); })) {
    if (const auto number = calculate(applied, operands)) return {place, {}, *number};
  }
  applied.operands = conform(place, operands, applied.is<Select>());
  return {place, emit(place, [&] { return applied; })};
}

// A number takes the type of the tensors beside it, and a tensor whose axes are all among another's
// is broadcast to that one's. Whatever still differs is left for the type rules to report.
ValueIds Parser::conform(Place place, const std::vector<Term>& operands, bool has_predicate) {
  std::optional<DType> dtype;
  Axes widest;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].value) continue;
    const Type& type = type_of(*operands[i].value);
    if (!dtype && (i > 0 || !has_predicate)) dtype = type.dtype();
    if (type.rank() > widest.size()) widest = type.axes();
  }
  ValueIds values;
  for (const Term& term : operands) {
    const bool is_predicate = has_predicate && values.empty();
    std::optional<Type> wanted;
    if (is_predicate || dtype) wanted = is_predicate ? Type(DType::i1) : Type(*dtype, widest);
    ValueId value = value_of(term, wanted);
    const Type& type = type_of(value);
    const bool is_within = std::ranges::all_of(
        type.axes(), [&](const Axis& axis) { return std::ranges::count(widest, axis) > 0; });
    if (is_within && type.axes() != widest && (!is_predicate || type.rank() > 0))
      value = emit(place, [&] { return Operation{BroadcastInDim{widest, type.names()}, {value}}; });
    values.push_back(value);
  }
  return values;
}

ValueId Parser::value_of(const Term& term, const std::optional<Type>& type_for_number) {
  if (term.value) return *term.value;
  if (!type_for_number) {
    throw ParseError(term.place, "nothing gives this number a dtype: write constant(f32, {})",
                     static_cast<double>(term.number));
  }
  const Type& type = *type_for_number;
  const Scalar scalar = scalar_of(term, type.dtype());
  return located(term.place, [&] {
    const Emitter emitter(scopes_.back().recorder);
    return is_half(type.dtype()) && !std::isnan(term.number)
               ? emitter.number(type, static_cast<double>(term.number))
               : emitter.constant(type.axes(), scalar);
  });
}

Scalar Parser::scalar_of(const Term& number, DType dtype) {
  const long double wanted = number.number;
  Scalar scalar =
      Scalar::from_double(dtype, std::isnan(wanted) ? NAN : static_cast<double>(wanted));
  // A float is rounded, but not as far as to 0 or infinity.
  bool fits = std::isinf(wanted) == std::isinf(scalar.to_double()) &&
              (wanted == 0) == (scalar.to_double() == 0);
  if (!is_float(dtype)) {
    if (std::abs(wanted) < 0x1p63L)
      scalar = Scalar::from_integer(dtype, static_cast<int64_t>(wanted));
    fits = static_cast<long double>(scalar.to_integer()) == wanted;
  }
  if (!fits) {
    throw ParseError(number.place, "{} does not fit {}", static_cast<double>(wanted),
                     name_of(dtype));
  }
  return scalar;
}

ValueId Parser::emit(Place place, const std::function<Operation()>& make) {
  return located(place, [&] {
    Operation operation = make();
    if (operation.is<CustomCall>() && options_.check_call) {
      infer_type(program(), operation);
      options_.check_call(program(), operation);
    }
    return Emitter(scopes_.back().recorder).emit(std::move(operation));
  });
}

}  // namespace assay::tensor
