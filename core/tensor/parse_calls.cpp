#include <fmt/ranges.h>

#include <charconv>

#include "core/base/util/text.h"
#include "core/tensor/composite.h"
#include "core/tensor/parser.h"

namespace assay::tensor {
namespace {

template <class Visit>
void for_each_keyword_of(Call& call, const Visit& visit) {
  std::visit([&](auto& op) { for_each_keyword(op, visit); }, call.attributes);
}

/// The type that comes first in the call, for an operation that has no operand to take one from.
Type* leading_type(Attributes& attributes) {
  if (auto* iota = std::get_if<Iota>(&attributes)) return &iota->type;
  auto* unspecified = std::get_if<Unspecified>(&attributes);
  return unspecified ? &unspecified->type : nullptr;
}

/// The operands of an operation that broadcasts them by name, or 0 for any other.
size_t broadcast_operands(const Operation& operation) {
  if (operation.is<Unary>()) return 1;
  if (operation.is<Binary, Compare>()) return 2;
  return operation.is<Select>() ? 3 : 0;
}

}  // namespace

Term Parser::parse_call() {
  const Token name = in_.take();
  if (name.is("scan")) throw ParseError(name.place, "a scan needs an assignment of its own");
  if (name.is("parameter")) throw ParseError(name.place, "write: input NAME: TYPE");
  const Operation* known = find_operation(name.text);
  if (!known) {
    std::vector<std::string> all;
    for (const Operation& operation : all_operations()) all.emplace_back(mnemonic(operation));
    throw ParseError(name.place, "there is no operation {}{}", name.describe(),
                     suggestion(name.text, all));
  }
  in_.expect("(");
  if (name.is("constant")) return parse_constant(name.place);
  Call call{name, known->attributes};
  parse_arguments(call);
  const size_t count = broadcast_operands(*known);
  if (count == 0) return {name.place, emit(name.place, [&] { return build(call); })};
  if (call.operands.size() != count) {
    throw ParseError(name.place, "{} takes {}, not {}", name.text,
                     count_of(static_cast<int64_t>(count), "operand"), call.operands.size());
  }
  return apply(name.place, std::move(call.attributes), call.operands);
}

void Parser::parse_arguments(Call& call) {
  Type* type = leading_type(call.attributes);
  parse_list(")", [&] {
    if (in_.peek().kind == Token::name && in_.peek_second().is("=")) {
      parse_keyword(call);
    } else if (type) {
      *std::exchange(type, nullptr) = parse_type();
    } else {
      call.operands.push_back(parse_expression());
    }
  });
  if (type) throw ParseError(call.name.place, "{} needs a type", call.name.text);
  for_each_keyword_of(call, [&](std::string_view name, const auto& /*field*/, bool is_required) {
    if (is_required && !call.keywords.contains(name))
      throw ParseError(call.name.place, "{} needs {}=", call.name.text, name);
  });
}

void Parser::parse_keyword(Call& call) {
  const Token key = in_.take();
  in_.take();
  if (!call.keywords.emplace(key.text, key.place).second)
    throw ParseError(key.place, "{} is given twice", key.text);
  if (call.name.is("custom_call") && key.is("target") && in_.peek().kind != Token::string)
    in_.fail_expecting("a target in double quotes");
  std::vector<std::string_view> taken;
  for_each_keyword_of(call, [&](std::string_view name, auto& field, bool /*is_required*/) {
    taken.push_back(name);
    if (name == key.text) read(field);
  });
  if (std::ranges::count(taken, key.text) == 0) {
    throw ParseError(key.place, "{} takes no {}={}{}", call.name.text, key.text,
                     taken.empty() ? "" : "; it takes ", fmt::join(taken, ", "));
  }
}

void Parser::read(int& version) {
  const Place place = in_.peek().place;
  const int64_t number = parse_count();
  if (!std::in_range<int>(number)) throw ParseError(place, "there is no version {}", number);
  version = static_cast<int>(number);
}

void Parser::read(bool& flag) {
  if (!in_.peek().is("true") && !in_.peek().is("false")) in_.fail_expecting("true or false");
  flag = in_.take().is("true");
}

void Parser::read(Rounding& rounding) {
  const std::optional<Rounding> named = kRoundingNames.parse(in_.peek().text);
  if (!named) in_.fail_expecting(fmt::format("one of {}", fmt::join(kRoundingNames.names, ", ")));
  in_.take();
  rounding = *named;
}

void Parser::read(Names& names) {
  in_.expect("[");
  parse_list("]", [&] { read(names.emplace_back()); });
}

void Parser::read(AxisPairs& pairs) {
  in_.expect("[");
  parse_list("]", [&] {
    pairs.left.push_back(parse_name("an axis"));
    pairs.right.push_back(in_.accept(":") ? parse_name("an axis") : pairs.left.back());
  });
}

void Parser::read(Integers& numbers) {
  const auto read_one = [&] { numbers.push_back(parse_integer()); };
  in_.accept("[") ? parse_list("]", read_one) : read_one();
}

// A number among the operands becomes a scalar of the first one's dtype. A custom call's is f32.
Operation Parser::build(Call& call) {
  Operation operation{std::move(call.attributes)};
  std::optional<Type> scalar;
  if (operation.is<CustomCall>()) scalar = Type(DType::f32);
  for (const Term& term : call.operands) {
    operation.operands.push_back(value_of(term, scalar));
    if (!scalar) scalar = Type(type_of(operation.operands.front()).dtype());
  }
  auto* custom = std::get_if<CustomCall>(&operation.attributes);
  if (operation.operands.empty()) {
    if (custom && !call.keywords.contains("result"))
      throw ParseError(call.name.place, "custom_call needs result=");
    return operation;
  }

  // These defaults follow from the first operand.
  const Type& first = type_of(operation.operands.front());
  if (custom && !call.keywords.contains("result")) custom->type = first;
  auto* broadcast = std::get_if<BroadcastInDim>(&operation.attributes);
  if (broadcast && !call.keywords.contains("axes")) broadcast->mapping = first.names();
  if (const auto* reduce = operation.as<Reduce>(); reduce && operation.operands.size() == 1) {
    operation.operands.push_back(emit(call.name.place, [&] {
      return Operation{Constant(Axes{}, Reduce::identity(reduce->op, first.dtype()))};
    }));
  }
  return operation;
}

Term Parser::parse_constant(Place place) {
  const Type type = parse_type();
  in_.expect(",");
  if (!in_.peek().is("[")) {
    const Scalar element = parse_element(type.dtype());
    in_.expect(")");
    return {place, emit(place, [&] { return Operation{Constant(type.axes(), element)}; })};
  }
  std::vector<std::byte> bytes;
  parse_elements(type, 0, bytes);
  in_.expect(")");
  return {place, emit(place, [&] { return Operation{Constant(type, bytes)}; })};
}

// Inner brackets may be left out. Those that are there must agree with the type, or else a table
// that was written transposed would be read as another.
void Parser::parse_elements(const Type& type, size_t depth, std::vector<std::byte>& bytes) {
  // So many can still be printed within the limit on a file.
  constexpr int64_t kMostListed = 2'000'000;
  const Place place = in_.take().place;
  if (depth >= std::max<size_t>(type.rank(), 1))
    throw ParseError(place, "{} has too few axes for these brackets", to_string(type));
  const int64_t width = size_of(type.dtype());
  const int64_t start = std::ssize(bytes);
  const int64_t wanted =
      product_of({type.axes().begin() + static_cast<int64_t>(depth), type.axes().end()});
  const auto parse_item = [&] {
    if (in_.peek().is("[")) {
      parse_elements(type, depth + 1, bytes);
      return;
    }
    require_room("elements listed in constants", listed_elements_++, kMostListed);
    const Scalar element = parse_element(type.dtype());
    bytes.resize(bytes.size() + width);
    write_element(&bytes[bytes.size() - width], 0, element);
  };
  parse_list("]", parse_item, std::numeric_limits<int64_t>::max());
  if (const int64_t count = (std::ssize(bytes) - start) / width; count != wanted) {
    throw ParseError(place, "{} has {} elements{}, and {} are listed", to_string(type), wanted,
                     depth == 0 ? "" : " in such brackets", count);
  }
}

Scalar Parser::parse_element(DType dtype) {
  if (in_.peek().kind == Token::number && in_.peek().text.starts_with("0x")) {
    const Token token = in_.take();
    const char* end = token.text.data() + token.text.size();
    uint64_t bits = 0;
    const auto read = std::from_chars(token.text.data() + 2, end, bits, 16);
    const int64_t width = dtype == DType::i1 ? 1 : 8 * size_of(dtype);
    if (read.ec != std::errc() || read.ptr != end || (width < 64 && bits >> width != 0))
      throw ParseError(token.place, "{} are not the bits of one {}", token.describe(),
                       name_of(dtype));
    return {dtype, bits};
  }
  // A value may be named inf or nan, and must not hide the number here.
  Named<ValueId> hidden = std::exchange(scopes_.back().values, {});
  const Term term = parse_sum();
  scopes_.back().values = std::move(hidden);
  if (term.value) throw ParseError(term.place, "expected a number, not a tensor");
  return scalar_of(term, dtype);
}

}  // namespace assay::tensor
