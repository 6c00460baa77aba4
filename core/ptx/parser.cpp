#include <fmt/ranges.h>

#include <span>
#include <utility>

#include "core/base/util/enum_names.h"
#include "core/base/util/integer.h"
#include "core/ptx/constants.h"
#include "core/ptx/operands.h"

namespace assay::ptx {
namespace {

constexpr auto kStateSpaces =
    enum_names<StateSpace>(".reg", ".param", ".global", ".const", ".shared", ".local");
constexpr int64_t kMostElements = int64_t{1} << 36;
constexpr int64_t kMostDimensions = 16;
constexpr int64_t kMostStatements = 1'000'000;
constexpr int64_t kMostInitialValues = 4'000'000;
constexpr int64_t kLongestInstruction = 4096;
constexpr size_t kLongestFileName = 255;

/// A file, a line and a column.
using Position = std::tuple<int, int, int64_t>;

class Parser {
 public:
  Parser(std::string_view text, std::string file) : in_(text, file), module_{std::move(file)} {}

  Module parse_module() && {
    expect_after_line_marks(".version");
    in_.expect(Token::number, "a version");
    expect_after_line_marks(".target");
    do {
      parse_targets();
      while (accept_annotation()) {
      }
    } while (in_.accept(".target"));
    if (!in_.accept(".address_size") || parse_count(in_) != 64)
      in_.fail_lacking("32-bit addresses");
    while (in_.peek().kind != Token::end) parse_top_level();
    return std::move(module_);
  }

 private:
  void parse_targets() {
    do {
      if (in_.expect(Token::word, "a target") == "debug") module_.is_for_debugging = true;
    } while (in_.accept(","));
  }

  /// What the C preprocessor leaves behind: `#line 3 "k.ptx"`, or `# 3 "k.ptx"`.
  bool accept_line_mark() {
    if (in_.peek().text != "#") return false;
    if (in_.peek(1).text != "line" && in_.peek(1).kind != Token::number)
      in_.fail_lacking("the preprocessor");
    in_.skip_line();
    return true;
  }

  void expect_after_line_marks(std::string_view directive) {
    while (accept_line_mark()) {
    }
    in_.expect(directive);
  }

  void parse_top_level() {
    if (accept_annotation() || in_.accept(";")) return;
    const bool is_extern = in_.accept(".extern");
    const bool is_exported =
        !is_extern && (in_.accept(".visible") || in_.accept(".weak") || in_.accept(".common"));
    if (in_.peek().text == ".entry" || in_.peek().text == ".func") {
      parse_function();
    } else if (kStateSpaces.parse(in_.peek().text)) {
      for (Variable& variable : parse_variables(is_extern)) {
        variable.is_exported = is_exported;
        module_.variables.push_back(std::move(variable));
      }
    } else if (in_.accept(".target")) {
      parse_targets();
    } else if (in_.peek().kind == Token::directive) {
      in_.fail_lacking(fmt::format("the directive {}", in_.peek().text));
    } else {
      in_.fail_expecting("a directive");
    }
  }

  void skip_past(std::string_view close) {
    while (!in_.accept(close)) {
      if (in_.peek().kind == Token::end) in_.expect(close);
      in_.next();
    }
  }

  /// For `.attribute(.unified(1, 2))`, after its first word.
  void skip_parentheses() {
    const Cursor::Nesting nesting(in_);
    in_.expect("(");
    while (!in_.accept(")")) {
      if (in_.peek().kind == Token::end) in_.expect(")");
      in_.peek().text == "(" ? skip_parentheses() : void(in_.next());
    }
  }

  /// What may stand anywhere and changes no result.
  bool accept_annotation() {
    if (in_.accept(".pragma")) {
      skip_past(";");
    } else if (in_.accept(".section")) {
      skip_past("}");
    } else if (in_.accept(".file")) {
      SourceFile& file = module_.source_files[static_cast<int>(parse_count(in_))];
      // LLVM gives the folder first.
      std::string path;
      do {
        path = in_.expect(Token::string, "a file's name");
      } while (in_.peek().kind == Token::string);
      path = path.substr(1, path.size() - 2);
      const size_t start = path.rfind('/') + 1;
      file = {path.substr(0, start), path.substr(start, kLongestFileName)};
      while (in_.accept(",")) in_.expect(Token::number, "a number");
    } else if (in_.accept(".loc")) {
      parse_location();
    } else if (in_.peek().text == "@" && in_.peek(1).text == "@") {
      in_.skip_line();  // @@DWARF
    } else {
      return accept_line_mark();
    }
    return true;
  }

  Position parse_position() {
    const auto file = static_cast<int>(parse_count(in_));
    const auto line = static_cast<int>(parse_count(in_));
    return {file, line, parse_count(in_)};
  }

  /// The index of a line. A compiler gives line 0 to code that it has made up.
  int index_of(const Position& position, int caller) {
    const SourceLine line{std::get<0>(position), std::get<1>(position), caller};
    if (line.line == 0) return caller;
    const auto [found, is_new] = line_indices_.emplace(line, module_.source_lines.size());
    if (is_new) module_.source_lines.push_back(line);
    return found->second;
  }

  void parse_location() {
    const Position position = parse_position();
    int caller = 0;
    while (in_.accept(",")) {
      if (!in_.accept("inlined_at")) {
        in_.expect("function_name");
        // A label, or the section .debug_str, and any offset.
        in_.next();
        if (in_.peek().text == "+") parse_constant(in_);
        continue;
      }
      const Position call = parse_position();
      caller = latest_at_.contains(call) ? latest_at_.at(call) : index_of(call, 0);
    }
    const int index = latest_at_[position] = index_of(position, caller);
    if (index != 0) source_ = index;
  }

  /// Up to the name.
  Variable parse_attributes() {
    const std::optional<StateSpace> space = kStateSpaces.parse(in_.peek().text);
    if (!space) in_.fail_expecting("a state space");
    Variable variable{.space = *space, .line = in_.next().line};
    bool has_type = false;
    while (in_.peek().kind == Token::directive) {
      const std::string_view word = in_.next().text;
      if (word == ".align") {
        variable.alignment = std::max<int64_t>(parse_count(in_), 1);
      } else if (word == ".attribute") {
        skip_parentheses();
      } else if (word == ".v2" || word == ".v4" || word == ".v8") {
        variable.elements = variable.components = word.back() - '0';
      } else if (word != ".ptr" && !kStateSpaces.parse(word)) {
        variable.type = Type::named(word.substr(1));
        has_type = true;
      }
    }
    if (!has_type) in_.fail_expecting("a type");
    return variable;
  }

  void count_statement() {
    in_.require_within(kMostStatements, ++statements_, "instructions, labels and declarations");
  }

  void grow(std::vector<Operand>& values, int64_t size) {
    initial_values_ += size - std::ssize(values);
    in_.require_within(kMostInitialValues, initial_values_, "initial values");
    values.resize(size);
  }

  /// Braces that hold too few values are filled up with zeros.
  void flatten(Operand value, std::span<const int64_t> extents, std::vector<Operand>& flat) {
    if (value.kind != Operand::list) {
      if (value.kind >= Operand::address) in_.fail("an initial value must be a number or a name");
      grow(flat, std::ssize(flat) + 1);
      flat.back() = std::move(value);
      return;
    }
    if (extents.empty()) in_.fail("an initialiser has too many braces");
    int64_t stride = 1;
    for (const int64_t extent : extents.subspan(1)) stride *= std::max<int64_t>(extent, 1);
    for (Operand& item : value.items) {
      if (item.kind == Operand::list) grow(flat, round_up(std::ssize(flat), stride));
      flatten(std::move(item), extents.subspan(1), flat);
    }
  }

  Variable parse_declarator(Variable variable) {
    count_statement();
    variable.name = in_.expect(Token::word, "a name");
    variable.numbered = parse_range(in_);
    std::vector<int64_t> extents;
    if (variable.elements > 1) extents.push_back(variable.elements);
    for (int64_t axis = 0; in_.accept("["); ++axis) {
      in_.require_within(kMostDimensions, axis + 1, "dimensions of an array");
      const int64_t extent =
          in_.peek().text == "]" ? 0 : parse_count(in_, kMostElements / variable.elements);
      in_.expect("]");
      extents.insert(extents.begin() + axis, extent);
      variable.elements *= std::max<int64_t>(extent, 1);
    }
    // A texture's or a sampler's initialiser names its fields.
    if (!variable.type && in_.peek(1).text == "{" && in_.peek(3).text == "=" && in_.accept("="))
      skip_past("}");
    if (in_.accept("=")) flatten(parse_operand(in_), extents, variable.initial);
    if (!extents.empty() && extents.front() == 0)
      variable.elements = round_up(std::ssize(variable.initial), variable.elements);
    if (std::ssize(variable.initial) > variable.elements)
      in_.fail(fmt::format("{} has too many initial values", variable.name));
    return variable;
  }

  /// For `name<count>`.
  std::vector<std::string> names_in_range(const std::string& name, int64_t count) {
    constexpr int64_t kLongestPrefix = 1024;
    in_.require_within(kLongestPrefix, std::ssize(name), "characters in the name of a range");
    std::vector<std::string> names;
    for (int64_t number = 0; number < count; ++number) {
      count_statement();
      names.push_back(name + std::to_string(number));
    }
    return names;
  }

  std::vector<Variable> parse_variables(bool is_extern = false) {
    Variable common = parse_attributes();
    common.is_extern = is_extern;
    std::vector<Variable> variables;
    do {
      Variable variable = parse_declarator(common);
      if (!variable.numbered || variable.space == StateSpace::reg) {
        variables.push_back(std::move(variable));
        continue;
      }
      // Each has an address of its own.
      for (std::string& name : names_in_range(variable.name, *std::exchange(variable.numbered, {})))
        variables.emplace_back(variable).name = std::move(name);
    } while (in_.accept(","));
    in_.expect(";");
    return variables;
  }

  std::vector<Variable> parse_parameters() {
    std::vector<Variable> parameters;
    if (!in_.accept("(") || in_.accept(")")) return parameters;
    do {
      const Variable& parameter = parameters.emplace_back(parse_declarator(parse_attributes()));
      if (parameter.space != StateSpace::param && parameter.space != StateSpace::reg)
        in_.fail(fmt::format("the parameter {} must be .param or .reg", parameter.name));
    } while (in_.accept(","));
    in_.expect(")");
    return parameters;
  }

  void parse_function() {
    count_statement();
    Function function{.line = in_.peek().line};
    function.is_entry = in_.next().text == ".entry";
    if (in_.accept(".attribute")) skip_parentheses();
    if (!function.is_entry) function.results = parse_parameters();
    function.name = in_.expect(Token::word, "a name");
    function.parameters = parse_parameters();
    source_ = 0;
    while (in_.peek().kind == Token::directive) {
      if (accept_annotation()) continue;
      std::vector<int64_t>& values = function.directives[std::string(in_.next().text)];
      while (values.empty() ? in_.peek().kind == Token::number : in_.accept(","))
        values.push_back(parse_count(in_));
    }
    if (!in_.accept(";")) function.body = parse_body();
    const auto [found, is_new] = module_.functions.try_emplace(function.name);
    Function& known = found->second;
    function.order = is_new ? module_.functions.size() - 1 : known.order;
    if (known.body && function.body)
      fail_malformed(module_.file, function.line, function.name + " is defined twice");
    if (!known.body) known = std::move(function);
  }

  Body parse_body() {
    const Cursor::Nesting nesting(in_);
    count_statement();
    in_.expect("{");
    Body body;
    while (!in_.accept("}")) {
      if (accept_annotation() || in_.accept(";")) continue;
      if (in_.peek().text == "{") {
        body.statements.push_back({parse_body()});
      } else if (const bool is_extern = in_.accept(".extern");
                 is_extern || kStateSpaces.parse(in_.peek().text)) {
        for (Variable& variable : parse_variables(is_extern))
          body.statements.push_back({std::move(variable)});
      } else if (in_.peek(1).text == ":") {
        body.statements.push_back({parse_label()});
      } else if (in_.peek().kind == Token::directive) {
        in_.fail_lacking(fmt::format("the directive {}", in_.peek().text));
      } else {
        body.statements.push_back({parse_instruction()});
      }
    }
    return body;
  }

  Label parse_label() {
    count_statement();
    Label label{.line = in_.peek().line};
    label.name = in_.expect(Token::word, "a label");
    in_.expect(":");
    if (in_.accept(".callprototype") || in_.accept(".calltargets")) {
      skip_past(";");
    } else if (in_.accept(".branchtargets")) {
      do {
        const std::string name = in_.expect(Token::word, "a label");
        const std::optional<int64_t> count = parse_range(in_);
        std::ranges::move(count ? names_in_range(name, *count) : std::vector{name},
                          std::back_inserter(label.targets));
      } while (in_.accept(","));
      in_.expect(";");
    }
    return label;
  }

  Instruction parse_instruction() {
    count_statement();
    const int64_t start = in_.position();
    Instruction instruction{.line = in_.peek().line, .source = source_};
    if (in_.accept("@")) {
      instruction.guard = {.kind = Operand::name, .is_negated = in_.accept("!")};
      instruction.guard->text = in_.expect(Token::word, "a predicate");
    }
    instruction.opcode = in_.expect(Token::word, "an instruction or '}'");
    while (in_.peek().kind == Token::directive)
      instruction.modifiers.emplace_back(in_.next().text.substr(1));
    if (in_.peek().text != ";") {
      do {
        instruction.operands.push_back(instruction.opcode == "call" ? parse_call_operand(in_)
                                                                    : parse_operand(in_));
      } while (in_.accept(","));
    }
    in_.require_within(kLongestInstruction, in_.position() - start, "tokens in an instruction");
    in_.expect(";");
    return instruction;
  }

  Cursor in_;
  Module module_;
  int64_t statements_ = 0;
  int64_t initial_values_ = 0;
  /// The index of the present line of source.
  int source_ = 0;
  std::map<SourceLine, int> line_indices_;
  /// The index that each position had last, as later ones may be inlined there.
  std::map<Position, int> latest_at_;
};

}  // namespace

std::string Instruction::spelling() const {
  return fmt::format("{}{}{}", opcode, modifiers.empty() ? "" : ".", fmt::join(modifiers, "."));
}

Module parse(std::string_view text, std::string file) {
  return Parser(text, std::move(file)).parse_module();
}

}  // namespace assay::ptx
