#include <fmt/ranges.h>

#include <charconv>

#include "core/base/util/text.h"
#include "core/tensor/parser.h"

namespace assay::tensor {
namespace {

/// The keywords that an operation takes. The first `required` of them must be given.
struct Keywords {
  std::vector<std::string_view> names;
  size_t required = 1;
};

Keywords keywords_of(std::string_view op) {
  static const Named<Keywords> table{{"iota", {{"axis"}}},
                                     {"broadcast", {{"to"}}},
                                     {"broadcast_in_dim", {{"to", "axes"}}},
                                     {"reshape", {{"to"}}},
                                     {"transpose", {{"to"}}},
                                     {"gather", {{"axis"}}},
                                     {"scatter_add", {{"axis"}}},
                                     {"sparse_cross_entropy", {{"axis"}}},
                                     {"dot_general", {{"contract", "batch"}}},
                                     {"custom_call", {{"target", "version", "result"}}},
                                     {"projection", {{"carry"}}}};
  if (Reduce::kNames.parse(op)) return {{"over"}};
  const auto found = table.find(op);
  return found == table.end() ? Keywords{{}, 0} : found->second;
}

void require_operands(const Call& call, size_t count) {
  if (call.operands.size() != count) {
    throw ParseError(call.name.place, "{} takes {}, not {}", call.name.text,
                     count_of(static_cast<int64_t>(count), "operand"), call.operands.size());
  }
}

/// The operation, if it works element by element, and the count of its operands.
std::optional<std::pair<Attributes, size_t>> find_elementwise(std::string_view name) {
  if (const auto op = Unary::kNames.parse(name)) return {{Unary{*op}, 1}};
  if (const auto op = Binary::kNames.parse(name)) return {{Binary{*op}, 2}};
  if (const auto op = Compare::kNames.parse(name)) return {{Compare{*op}, 2}};
  if (name == "select") return {{Select{}, 3}};
  return std::nullopt;
}

}  // namespace

Term Parser::parse_call() {
  static const std::vector<std::string_view> known = all_mnemonics();
  const Token name = in_.take();
  if (name.is("scan")) throw ParseError(name.place, "a scan needs an assignment of its own");
  if (name.is("parameter")) throw ParseError(name.place, "write: input NAME: TYPE");
  if (std::ranges::count(known, name.text) == 0) {
    throw ParseError(name.place, "there is no operation {}; there are {}", name.describe(),
                     fmt::join(known, ", "));
  }
  in_.expect("(");
  if (name.is("constant")) return parse_constant(name.place);
  Call call = parse_arguments(name);
  if (auto elementwise = find_elementwise(name.text)) {
    require_operands(call, elementwise->second);
    return apply(name.place, std::move(elementwise->first), call.operands);
  }
  return {name.place, emit(name.place, [&] { return build(call); })};
}

Call Parser::parse_arguments(Token name) {
  Call call{std::move(name)};
  parse_list(")", [&] {
    if (in_.peek().kind == Token::name && in_.peek_second().is("=")) {
      parse_keyword(call);
    } else if (call.name.is("iota") && !call.type) {
      call.type = parse_type();
    } else {
      call.operands.push_back(parse_expression());
    }
  });
  const Keywords keywords = keywords_of(call.name.text);
  for (const std::string_view keyword : std::span(keywords.names).first(keywords.required)) {
    if (!call.keywords.contains(keyword))
      throw ParseError(call.name.place, "{} needs {}=", call.name.text, keyword);
  }
  return call;
}

void Parser::parse_keyword(Call& call) {
  const Token key = in_.take();
  in_.take();
  const Keywords keywords = keywords_of(call.name.text);
  if (std::ranges::count(keywords.names, key.text) == 0) {
    throw ParseError(key.place, "{} takes no {}={}{}", call.name.text, key.text,
                     keywords.names.empty() ? "" : "; it takes ", fmt::join(keywords.names, ", "));
  }
  if (!call.keywords.emplace(key.text, key.place).second)
    throw ParseError(key.place, "{} is given twice", key.text);

  if (key.is("axis")) {
    call.names = {parse_name("an axis")};
  } else if (key.is("to") && !call.name.is("transpose")) {
    call.sizes = parse_axes();
  } else if (key.is("target")) {
    call.target = in_.expect(Token::string, "a target in double quotes").text;
  } else if (key.is("result")) {
    call.type = parse_type();
  } else if (key.is("version") || key.is("carry")) {
    call.integer = parse_count();
  } else if (key.is("contract") || key.is("batch")) {
    AxisPairs& pairs = key.is("batch") ? call.batch : call.contract;
    in_.expect("[");
    parse_list("]", [&] {
      pairs.left.push_back(parse_name("an axis"));
      pairs.right.push_back(in_.accept(":") ? parse_name("an axis") : pairs.left.back());
    });
  } else {
    in_.expect("[");
    parse_list("]", [&] { call.names.push_back(parse_name("an axis")); });
  }
}

ValueIds Parser::take_operands(const Call& call, size_t count) {
  require_operands(call, count);
  ValueIds values;
  for (const Term& term : call.operands) values.push_back(value_of(term));
  return values;
}

Operation Parser::build(Call& call) {
  const Token& name = call.name;
  if (const auto op = Reduce::kNames.parse(name.text)) return build_reduce(*op, call);
  if (name.is("custom_call")) return build_custom_call(call);
  if (name.is("iota")) {
    if (!call.type) throw ParseError(name.place, "iota needs a type");
    return {Iota{*call.type, call.names[0]}, take_operands(call, 0)};
  }
  if (name.is("gather")) return {Gather{call.names[0]}, take_operands(call, 2)};
  if (name.is("scatter_add")) return {ScatterAdd{call.names[0]}, take_operands(call, 3)};
  if (name.is("sparse_cross_entropy"))
    return {SparseCrossEntropy{call.names[0]}, take_operands(call, 2)};
  if (name.is("dot_general"))
    return {DotGeneral{call.contract, call.batch}, take_operands(call, 2)};

  const ValueIds x = take_operands(call, 1);
  if (name.is("projection")) return {Projection{static_cast<size_t>(*call.integer)}, x};
  if (name.is("transpose")) return {Transpose{call.names}, x};
  if (name.is("reshape")) return {Reshape{call.sizes}, x};
  if (name.is("broadcast")) return {Broadcast{call.sizes}, x};
  if (!call.keywords.contains("axes")) call.names = type_of(x[0]).names();
  return {BroadcastInDim{call.sizes, call.names}, x};
}

Operation Parser::build_reduce(Reduce::Op op, Call& call) {
  if (call.operands.size() != 2) require_operands(call, 1);
  const ValueId x = value_of(call.operands[0]);
  const DType dtype = type_of(x).dtype();
  const auto identity = [&] { return Operation{Constant(Axes{}, Reduce::identity(op, dtype))}; };
  const ValueId init = call.operands.size() == 2 ? value_of(call.operands[1], Type(dtype))
                                                 : emit(call.name.place, identity);
  return {Reduce{op, call.names}, {x, init}};
}

Operation Parser::build_custom_call(Call& call) {
  ValueIds operands;
  for (const Term& term : call.operands) operands.push_back(value_of(term, Type(DType::f32)));
  if (!call.type && operands.empty())
    throw ParseError(call.name.place, "custom_call needs result=");
  const int64_t version = call.integer.value_or(1);
  if (version > std::numeric_limits<int>::max())
    throw ParseError(call.keywords.at("version"), "there is no version {}", version);
  return {CustomCall{call.target, static_cast<int>(version),
                     call.type ? *call.type : type_of(operands[0])},
          operands};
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
