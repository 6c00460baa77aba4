#include "properties/subjects/manifest/expression.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/base/util/text.h"

namespace assay {
namespace {

using MaybeInteger = std::optional<int64_t>;

MaybeInteger divide_as(std::string_view op, int64_t a, int64_t b) {
  if (b == 0 || (a == INT64_MIN && b == -1)) return std::nullopt;
  if (op == "%") return a % b;
  const bool rounds_up = op == "ceil_div" && a % b != 0 && (a < 0) == (b < 0);
  return a / b + (rounds_up ? 1 : 0);
}

MaybeInteger apply_operator(std::string_view op, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto unless = [&](bool has_overflowed) {
    return has_overflowed ? std::nullopt : MaybeInteger(result);
  };
  if (op == "+") return unless(__builtin_add_overflow(a, b, &result));
  if (op == "-") return unless(__builtin_sub_overflow(a, b, &result));
  if (op == "*") return unless(__builtin_mul_overflow(a, b, &result));
  if (op == "/" || op == "%" || op == "ceil_div") return divide_as(op, a, b);
  if (op == "min") return std::min(a, b);
  if (op == "max") return std::max(a, b);
  // The left side has not decided these.
  if (op == "&&" || op == "||") return b != 0;
  if (op == "!=") return a != b;
  return a == b ? op.ends_with('=') : op.front() == (a < b ? '<' : '>');
}

}  // namespace

class Expression::Parser {
 public:
  Parser(Expression& owner, const std::vector<std::string>& known)
      : owner_(owner), known_(known), rest_(owner.text_) {}

  void parse_all() {
    constexpr size_t kLongest = 4096;
    if (rest_.size() > kLongest) {
      throw InputError(
          "{}", owner_.origin_.says(fmt::format("an expression of {} bytes is over the limit of {}",
                                                rest_.size(), kLongest)));
    }
    parse_level(0);
    if (!trimmed(rest_).empty()) fail_expecting("an operator");
  }

 private:
  size_t parse_level(size_t level) {
    // Loosest first. Within a level, an operator comes before its own prefix.
    static const std::vector<std::vector<std::string>> levels{
        {"||"}, {"&&"}, {"==", "!="}, {"<=", ">=", "<", ">"}, {"+", "-"}, {"*", "/", "%"}};
    if (level == levels.size()) return parse_operand();
    size_t left = parse_level(level + 1);
    while (true) {
      const auto op = std::ranges::find_if(levels[level],
                                           [&](const std::string& word) { return accept(word); });
      if (op == levels[level].end()) return left;
      left = add({*op, left, parse_level(level + 1)});
    }
  }

  size_t parse_operand() {
    constexpr int kDeepest = 64;
    if (++depth_ > kDeepest) fail(fmt::format("it is nested over {} deep", kDeepest));
    size_t node = 0;
    if (accept("-")) {
      node = add({"-", add({}), parse_operand()});
    } else if (accept("!")) {
      node = add({"==", add({}), parse_operand()});
    } else if (accept("(")) {
      node = parse_level(0);
      expect(")");
    } else {
      node = parse_word();
    }
    --depth_;
    return node;
  }

  size_t parse_word() {
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_letter));
    if (word.empty()) fail_expecting("a number or a name");
    rest_.remove_prefix(word.size());
    if (std::isdigit(word.front()) != 0) {
      int64_t number = 0;
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
      if (error != std::errc() || *end != '\0')
        fail(fmt::format("{} is not a 64-bit integer", word));
      return add({.number = number});
    }
    if (accept("(")) return parse_call(word);
    if (std::ranges::count(known_, word) == 0)
      fail(fmt::format("'{}' is no size or knob{}", word, suggestion(word, known_)));
    return add({.name = word});
  }

  size_t parse_call(const std::string& function) {
    const std::vector<std::string> functions{"ceil_div", "min", "max"};
    if (std::ranges::count(functions, function) == 0)
      fail(fmt::format("there is no function '{}'{}", function, suggestion(function, functions)));
    size_t node = parse_level(0);
    expect(",");
    do {
      node = add({function, node, parse_level(0)});
    } while (function != "ceil_div" && accept(","));
    expect(")");
    return node;
  }

  size_t add(Node node) {
    owner_.nodes_.push_back(std::move(node));
    return owner_.nodes_.size() - 1;
  }
  bool accept(std::string_view word) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void expect(std::string_view word) {
    if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
  }
  [[noreturn]] void fail_expecting(std::string_view what) const {
    fail(rest_.empty() ? fmt::format("expected {} at the end", what)
                       : fmt::format("expected {} at {:?}", what, rest_));
  }
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError("{}", owner_.origin_.says(fmt::format("in {:?}: {}", owner_.text_, cause)));
  }

  Expression& owner_;
  const std::vector<std::string>& known_;
  std::string_view rest_;
  int depth_ = 0;
};

Expression::Expression(std::string text, Origin origin, const std::vector<std::string>& known)
    : text_(std::move(text)), origin_(std::move(origin)) {
  Parser(*this, known).parse_all();
}

bool Expression::uses(std::string_view name) const {
  return std::ranges::count(nodes_, name, &Node::name) > 0;
}

std::vector<std::optional<int64_t>> Expression::evaluate_parts(const Bindings& bindings) const {
  std::vector<MaybeInteger> values;
  values.reserve(nodes_.size());
  const auto value_of = [&](const Node& node) -> MaybeInteger {
    if (node.op.empty()) {
      if (node.name.empty()) return node.number;
      const auto bound = bindings.find(node.name);
      return bound == bindings.end() ? std::nullopt : MaybeInteger(bound->second);
    }
    const MaybeInteger left = values[node.left];
    const MaybeInteger right = values[node.right];
    if (left && node.op == (*left == 0 ? "&&" : "||")) return *left != 0;
    return left && right ? apply_operator(node.op, *left, *right) : std::nullopt;
  };
  for (const Node& node : nodes_) values.push_back(value_of(node));
  return values;
}

int64_t Expression::evaluate(const Bindings& bindings) const {
  if (const MaybeInteger value = try_evaluate(bindings)) return *value;
  throw LaunchError("{}", origin_.says(fmt::format("{:?} overflows or divides by zero", text_)));
}

std::set<int64_t> Expression::landmarks(const Bindings& bindings) const {
  std::set<int64_t> values;
  for (const MaybeInteger value : evaluate_parts(bindings)) {
    if (value) values.insert(*value);
  }
  return values;
}

}  // namespace assay
