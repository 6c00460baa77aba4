#include "core/tensor/parser.h"

namespace assay::tensor {

ParsedProgram Parser::parse_file() {
  skip_empty_lines();
  if (in_.accept("version")) parse_version();
  if (!in_.accept("program")) in_.fail_expecting("'program' and a name");
  scopes_.emplace_back(parse_name("the program's name"), options_.limits);
  end_statement();
  Program program = parse_statements();
  if (in_.peek().kind != Token::file_end) in_.fail_expecting("nothing after 'output'");
  return {std::move(program), std::move(declared_), std::move(parameter_sizes_), std::move(ranges_),
          std::move(updates_)};
}

// The number is judged before it is taken, as that scans the next line, which may be of a new kind.
void Parser::parse_version() {
  const Token& number = in_.peek();
  if (number.kind != Token::number) in_.fail_expecting("a version");
  if (!number.is("1")) {
    throw ParseError(number.place, "it has format version {}, and this assay reads up to 1",
                     number.text.substr(0, 40));
  }
  in_.take();
  end_statement();
}

void Parser::skip_empty_lines() {
  while (in_.peek().kind == Token::line_end) in_.take();
}

Program Parser::parse_statements() {
  while (!accept_keyword("output")) {
    const Token first = in_.peek();
    if (accept_keyword("size") || accept_keyword("input")) {
      if (scopes_.size() > 1) throw ParseError(first.place, "a scan has no '{}'", first.text);
      parse_series([&] { first.is("size") ? parse_size() : parse_input(); });
    } else if (first.kind == Token::name) {
      parse_assignment();
    } else {
      in_.fail_expecting("an assignment or 'output'");
    }
    end_statement();
  }
  const Place place = in_.peek().place;
  ValueIds outputs;
  parse_series([&] { outputs.push_back(parse_output(outputs.size())); });
  end_statement();
  return located(place, [&] { return scopes_.back().recorder.finish(outputs); });
}

// No word is reserved: followed by these, it is a name being assigned.
bool Parser::accept_keyword(std::string_view word) {
  const Token& next = in_.peek_second();
  return !next.is("=") && !next.is(":") && !next.is(",") && in_.accept(word);
}

void Parser::end_statement() {
  if (in_.peek().kind == Token::file_end || in_.peek().is("}")) return;
  in_.expect(Token::line_end, "the end of the line");
  skip_empty_lines();
}

void Parser::parse_size() {
  require_room("sizes", declared_.size(), kLongestList);
  const Token name = in_.expect(Token::name, "a size's name");
  require_unused(name);
  in_.expect("=");
  // Each size is set on its own, so none may be derived from another.
  if (in_.peek().kind != Token::number) in_.fail_expecting("a number");
  declare_size(name.text, scalar_of(parse_primary(), DType::i64).to_integer());
}

void Parser::declare_size(const std::string& name, int64_t value) {
  declared_.push_back({name, value});
  const auto set = options_.sizes.find(name);
  sizes_[name] = set == options_.sizes.end() ? value : set->second;
}

bool Parser::is_size(const std::string& name) {
  if (!sizes_.contains(name) && options_.ambient.contains(name))
    declare_size(name, options_.ambient.at(name));
  return sizes_.contains(name);
}

void Parser::parse_input() {
  require_room("inputs", parameter_sizes_.size(), kLongestList);
  const Token name = in_.expect(Token::name, "an input's name");
  in_.expect(":");
  const Type type = parse_type(&parameter_sizes_.emplace_back());
  require_unused(name);
  define(name, emit(name.place, [&] {
           return Operation{Parameter{program().parameters().size(), name.text, type}};
         }));
  if (in_.accept("in")) parse_range(name.text, type);
}

void Parser::parse_range(const std::string& input, const Type& type) {
  const Place place = in_.peek().place;
  if (!is_integer(type.dtype())) throw ParseError(place, "only an integer input has a range");
  const auto parse_end = [&] {
    const Token first = in_.peek();
    const bool is_alone = in_.peek_second().is(",") || in_.peek_second().is(")");
    if (first.kind == Token::name && is_alone && is_size(first.text)) return in_.take().text;
    const bool is_negative = in_.accept("-");
    if (in_.peek().kind != Token::number ||
        !(in_.peek_second().is(",") || in_.peek_second().is(")")))
      throw ParseError(first.place,
                       "an end of a range is one number or one size, and no expression");
    const int64_t number = scalar_of(parse_primary(), DType::i64).to_integer();
    return fmt::to_string(is_negative ? -number : number);
  };
  in_.expect("range");
  in_.expect("(");
  InputRange& range = ranges_[input];
  range.first = parse_end();
  in_.expect(",");
  range.end = parse_end();
  in_.expect(")");
  const auto [least, greatest] = range.at(sizes_);
  if (least > greatest && type.elements() > 0) throw ParseError(place, "this range is empty");
  if (std::max(std::abs(least), std::abs(greatest)) > int64_t{1} << 53)
    throw ParseError(place, "a range lies within ±2^53");
  if (least < range_of(type.dtype()).min || greatest > range_of(type.dtype()).max)
    throw ParseError(place, "this range does not fit {}", name_of(type.dtype()));
}

ValueId Parser::parse_output(size_t index) {
  const ValueId value = value_of(parse_expression());
  if (scopes_.size() > 1 || !in_.accept("updates")) return value;
  const Token name = in_.expect(Token::name, "an input's name");
  const std::optional<ValueId> input = look_up(name).value;
  const Parameter* parameter = input ? program().operation_of(*input).as<Parameter>() : nullptr;
  if (!parameter) throw ParseError(name.place, "{} is no input", name.describe());
  const Type& type = type_of(value);
  if (parameter->type.dtype() != type.dtype() || parameter->type.shape() != type.shape()) {
    throw ParseError(name.place, "{} is {}, so {} cannot replace it", name.text,
                     to_string(parameter->type), to_string(type));
  }
  if (std::ranges::any_of(updates_, [&](const auto& one) { return one.second == parameter->name; }))
    throw ParseError(name.place, "{} is updated twice", name.describe());
  updates_[index] = parameter->name;
  return value;
}

void Parser::parse_assignment() {
  std::vector<Token> names;
  parse_series([&] { names.push_back(in_.expect(Token::name, "a name")); });
  std::optional<Type> stated;
  if (names.size() == 1 && in_.accept(":")) stated = parse_type();
  in_.expect("=");

  const Token& second = in_.peek_second();
  const bool is_scan = in_.peek().is("scan") && (second.is("(") || second.kind == Token::name ||
                                                 second.kind == Token::string);
  if (!is_scan && names.size() > 1)
    throw ParseError(names[1].place, "only a scan gives several values");
  const Term term = is_scan ? Term{.value = parse_scan()} : parse_expression();
  if (!term.value && !stated) {
    require_unused(names[0]);
    require_room("named numbers", scopes_.back().numbers.size(), Limits().operations);
    scopes_.back().numbers.emplace(names[0].text, term.number);
    return;
  }
  const ValueId value = value_of(term, stated);
  if (stated && *stated != type_of(value)) {
    throw ParseError(names[0].place, "{} is {}, not {}", names[0].text, to_string(type_of(value)),
                     to_string(*stated));
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].is("_")) continue;
    const auto project = [&] { return Operation{Projection{i}, {value}}; };
    define(names[i], i == 0 ? value : emit(names[i].place, project));
  }
}

ValueId Parser::parse_scan() {
  // The recorder would say so only once every body was read.
  require_room("levels of scans", scopes_.size() - 1, Limits().nesting);
  const Place place = in_.take().place;
  const std::string name = in_.peek().is("(") ? "body" : parse_name("the body's name");
  std::vector<Token> carries;
  ValueIds inits;
  in_.expect("(");
  parse_list(")", [&] {
    carries.push_back(in_.expect(Token::name, "a carry's name"));
    inits.push_back(value_of(in_.accept("=") ? parse_expression() : look_up(carries.back())));
  });
  in_.expect("for");
  const int64_t length = parse_count();
  in_.expect("{");
  skip_empty_lines();

  const Program& outer = program();
  scopes_.emplace_back(name, options_.limits);
  for (size_t i = 0; i < carries.size(); ++i) {
    define(carries[i], emit(carries[i].place, [&] {
             return Operation{Parameter{i, carries[i].text, outer.type_of(inits[i])}};
           }));
  }
  const auto body = std::make_shared<const Program>(parse_statements());
  scopes_.pop_back();
  in_.expect("}");
  return emit(place, [&] { return Operation{Scan{body, length}, inits}; });
}

void Parser::require_unused(const Token& name) const {
  const auto names_a_number = [&](const Scope& scope) { return scope.numbers.contains(name.text); };
  if (scopes_.back().values.contains(name.text) || sizes_.contains(name.text) ||
      std::ranges::any_of(scopes_, names_a_number))
    throw ParseError(name.place, "{} is already defined", name.describe());
}

void Parser::define(const Token& name, ValueId value) {
  require_unused(name);
  scopes_.back().values.emplace(name.text, value);
}

std::string Parser::parse_name(std::string_view what) {
  return (in_.peek().kind == Token::string ? in_.take() : in_.expect(Token::name, what)).text;
}

DType Parser::parse_dtype_name() {
  const std::optional<DType> dtype = parse_dtype(in_.peek().text);
  if (!dtype) in_.fail_expecting("a dtype, such as i1, i32, bf16 or f32");
  in_.take();
  return *dtype;
}

Type Parser::parse_type(Names* sizes) {
  const Place place = in_.peek().place;
  const DType dtype = parse_dtype_name();
  const Axes axes = in_.peek().is("[") ? parse_axes(sizes) : Axes{};
  return located(place, [&] { return Type(dtype, axes); });
}

Axes Parser::parse_axes(Names* sizes) {
  Axes axes;
  in_.expect("[");
  parse_list("]", [&] {
    Token source = in_.peek();
    Axis& axis = axes.emplace_back(Axis{parse_name("an axis, such as rows=4")});
    if (in_.accept("=")) {
      source = in_.peek();
      const bool is_one_token = in_.peek_second().is(",") || in_.peek_second().is("]");
      axis.extent = parse_count();
      if (sizes && !is_one_token)
        throw ParseError(source.place, "an input's extent is one number or one size");
    } else if (is_size(axis.name)) {
      axis.extent = sizes_.at(axis.name);
    } else {
      throw ParseError(source.place, "there is no size {0}: declare it, or write {0}=EXTENT",
                       format_name(axis.name));
    }
    if (sizes)
      sizes->push_back(sizes_.contains(source.text) ? source.text : fmt::to_string(axis.extent));
  });
  return axes;
}

int64_t Parser::parse_integer() {
  const Term term = parse_sum();
  if (term.value) throw ParseError(term.place, "expected a number or a size, not a tensor");
  return scalar_of(term, DType::i64).to_integer();
}

int64_t Parser::parse_count() {
  const Place place = in_.peek().place;
  const int64_t count = parse_integer();
  if (count < 0) throw ParseError(place, "this cannot be negative");
  return count;
}

void Parser::require_room(std::string_view what, size_t taken, int64_t most) const {
  if (std::cmp_greater_equal(taken, most))
    throw ParseError(in_.peek().place, "{} {} are over the limit of {}", taken + 1, what, most);
}

void Parser::parse_series(const std::function<void()>& parse_item) {
  size_t count = 0;
  do {
    require_room("items in one list", count++, kLongestList);
    parse_item();
  } while (in_.accept(","));
}

void Parser::parse_list(std::string_view closer, const std::function<void()>& parse_item,
                        int64_t most) {
  for (size_t count = 0; !in_.accept(closer); ++count) {
    require_room("items in one list", count, most);
    parse_item();
    if (!in_.peek().is(closer) && !in_.accept(","))
      in_.fail_expecting(fmt::format("',' or '{}'", closer));
  }
}

ParsedProgram parse_program(std::string_view text, const ParseOptions& options) {
  if (text.size() > kMaxTextBytes) {
    throw ParseError({}, "{} bytes of text are over the limit of {}", text.size(), kMaxTextBytes);
  }
  return Parser(text, options).parse_file();
}

}  // namespace assay::tensor
