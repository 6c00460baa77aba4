#include "core/device/toolkit/declarations.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "core/device/toolkit/user_code.h"

namespace assay {
namespace {

using Tokens = std::span<const std::string_view>;

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}
bool is_word(std::string_view token) { return is_word_letter(token.front()); }
bool has(Tokens tokens, std::string_view token) { return std::ranges::count(tokens, token) > 0; }

/// Directives are left out.
std::vector<std::string_view> tokens_of(std::string_view code) {
  std::vector<std::string_view> tokens;
  while (!code.empty()) {
    size_t length = length_of_literal(code);
    if (code.front() == '#') {
      for (length = code.find('\n'); length < code.size() && code[length - 1] == '\\';)
        length = code.find('\n', length + 1);
    } else if (is_word_letter(code.front())) {
      length = std::ranges::find_if_not(code, is_word_letter) - code.begin();
    } else if (code.starts_with("<<<") || code.starts_with("::")) {
      length = code.front() == ':' ? 2 : 3;
    }
    if (code.front() != '#' && std::isspace(static_cast<unsigned char>(code.front())) == 0)
      tokens.push_back(code.substr(0, length));
    code.remove_prefix(std::min(length, code.size()));
  }
  return tokens;
}

/// Takes a bracket that starts the tokens and its partner, and gives what lies between.
Tokens take_group(Tokens& tokens, std::string_view close) {
  size_t end = 1;
  for (int depth = 1; end < tokens.size(); ++end) {
    depth += (tokens[end] == tokens.front() ? 1 : 0) - (tokens[end] == close ? 1 : 0);
    if (depth == 0) break;
  }
  const Tokens inner = tokens.subspan(1, end - 1);
  tokens = tokens.subspan(std::min(end + 1, tokens.size()));
  return inner;
}

std::string text_of(Tokens tokens) {
  std::string text;
  for (const std::string_view token : tokens) {
    if (token == "__restrict__" || token == "__restrict") continue;
    if (!text.empty() && is_word(token) && (is_word_letter(text.back()) || text.back() == ','))
      text += ' ';
    text += token;
  }
  return text;
}

/// At the commas that no bracket encloses.
std::vector<Tokens> split_list(Tokens tokens) {
  std::vector<Tokens> items;
  int depth = 0;
  for (size_t start = 0, i = 0; !tokens.empty() && i <= tokens.size(); ++i) {
    const std::string_view token = i < tokens.size() ? tokens[i] : "";
    depth += (token == "<" || token == "(" ? 1 : 0) - (token == ">" || token == ")" ? 1 : 0);
    if (token.empty() || (token == "," && depth == 0))
      items.push_back(tokens.first(i).subspan(std::exchange(start, i + 1)));
  }
  return items;
}

std::vector<Declaration::Parameter> parameters_in(Tokens list) {
  std::vector<Declaration::Parameter> parameters;
  for (Tokens item : split_list(list)) {
    const bool is_array = has(item, "[");
    item = item.first(std::ranges::find_first_of(item, std::array<std::string_view, 2>{"=", "["}) -
                      item.begin());
    if (item.empty() || text_of(item) == "void") continue;
    const bool is_named = item.size() > 1 && is_word(item.back());
    parameters.push_back(
        {text_of(item.first(item.size() - (is_named ? 1 : 0))) + (is_array ? "*" : ""),
         std::string(is_named ? item.back() : "")});
  }
  return parameters;
}

/// From the tokens before a function's body. It has no name if they are not a function's.
Declaration read_head(Tokens head) {
  static const std::set<std::string_view> others{"noexcept", "decltype", "requires", "alignas",
                                                 "throw"};
  Declaration declaration{.is_kernel = has(head, "__global__")};
  for (std::string name; !head.empty();) {
    if (head.front() == "<") {
      const Tokens inner = take_group(head, ">");
      if (name == "template") declaration.template_parameters = parameters_in(inner);
    } else if (head.front() == "(") {
      const Tokens inner = take_group(head, ")");
      if (name.empty() || name.starts_with("__") || others.contains(name)) continue;
      declaration.name = std::exchange(name, "");
      declaration.parameters = parameters_in(inner);
    } else if (head.front() == "=" || head.front() == "struct" || head.front() == "class") {
      return {};
    } else {
      const bool continues = head.front() == "::" || name.ends_with("::");
      name = (continues ? name : "") + std::string(head.front());
      head = head.subspan(1);
    }
  }
  return declaration;
}

class Scanner {
 public:
  std::vector<Declaration> scan(Tokens tokens) && {
    scan(tokens, "", 0);
    return std::move(found_);
  }

 private:
  void scan(Tokens tokens, const std::string& scope, int depth) {
    constexpr int kDeepest = 64;
    while (depth < kDeepest) {
      const auto end =
          std::ranges::find_first_of(tokens, std::array<std::string_view, 2>{"{", ";"});
      if (end == tokens.end()) return;
      const Tokens head = tokens.first(end - tokens.begin());
      tokens = tokens.subspan(head.size() + (*end == ";" ? 1 : 0));
      if (*end == ";") continue;
      const Tokens body = take_group(tokens, "}");
      if (const auto word = std::ranges::find(head, "namespace"); word != head.end()) {
        const std::string name = text_of({word + 1, head.end()});
        scan(body, name.empty() ? scope : scope + name + "::", depth + 1);
      } else if (!head.empty() && head.back() == R"("C")") {
        scan(body, scope, depth + 1);
      } else {
        add(head, body, scope);
      }
    }
  }

  void add(Tokens head, Tokens body, const std::string& scope) {
    Declaration declaration = read_head(head);
    const auto launches = [&](std::string_view token) {
      return token == "<<<" || token.starts_with("cudaLaunch") || token.starts_with("cuLaunch") ||
             token == "cub" || token == "thrust" || launchers_.contains(std::string(token));
    };
    const bool is_launcher = !has(head, "__device__") && declaration.name != "main" &&
                             std::ranges::any_of(body, launches);
    if (declaration.name.empty() || (!declaration.is_kernel && !is_launcher)) return;
    if (!declaration.is_kernel) launchers_.insert(declaration.name);
    declaration.name.insert(0, scope);
    found_.push_back(std::move(declaration));
  }

  std::vector<Declaration> found_;
  std::set<std::string> launchers_;
};

/// A template's argument in the one form that both spellings come to.
std::string canonical(Tokens argument) {
  static const std::map<std::string, std::string, std::less<>> aliases{
      {"half", "__half"},
      {"half2", "__half2"},
      {"nv_bfloat16", "__nv_bfloat16"},
      {"nv_bfloat162", "__nv_bfloat162"},
      {"true", "1"},
      {"false", "0"},
      {"unsigned", "unsigned int"},
      {"uint", "unsigned int"},
      {"size_t", "unsigned long"},
      {"int8_t", "signed char"},
      {"uint8_t", "unsigned char"},
      {"int16_t", "short"},
      {"uint16_t", "unsigned short"},
      {"int32_t", "int"},
      {"uint32_t", "unsigned int"},
      {"int64_t", "long"},
      {"uint64_t", "unsigned long"}};
  // The demangler writes a cast before a value that has no suffix of its own.
  if (!argument.empty() && argument.front() == "(") take_group(argument, ")");
  std::vector<std::string_view> words(argument.begin(), argument.end());
  const bool is_const = std::erase(words, "const") > 0;
  if (words.size() > 2 && words[0] == "std") words.erase(words.begin(), words.begin() + 2);
  std::string text = text_of(words);
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text[text[0] == '-' ? 1 : 0])) != 0)
    text = std::to_string(std::strtoll(text.c_str(), nullptr, 0));
  if (const auto alias = aliases.find(text); alias != aliases.end()) text = alias->second;
  return (is_const ? "const " : "") + text;
}

/// The name, and then each argument of its template.
std::vector<std::string> parts_of(std::string_view spelling) {
  const std::vector<std::string_view> all = tokens_of(spelling);
  const auto open = std::ranges::find(all, "<");
  std::vector<std::string> parts{"::" + text_of({all.begin(), open})};
  if (Tokens rest(open, all.end()); !rest.empty())
    std::ranges::transform(split_list(take_group(rest, ">")), std::back_inserter(parts), canonical);
  return parts;
}

}  // namespace

std::string Declaration::spelling() const {
  const auto listed = [](const std::vector<Parameter>& all) {
    std::vector<std::string> texts;
    for (const auto& [type, own] : all)
      texts.push_back(own.empty() ? type : fmt::format("{} {}", type, own));
    return fmt::to_string(fmt::join(texts, ", "));
  };
  return fmt::format("{}{}({})", name,
                     template_parameters.empty() ? "" : "<" + listed(template_parameters) + ">",
                     listed(parameters));
}

std::vector<Declaration> find_declarations(std::string_view code) {
  const std::vector<std::string_view> tokens = tokens_of(code);
  return Scanner().scan(tokens);
}

bool is_spelling_of(std::string_view written, std::string_view demangled, bool is_exact) {
  const std::vector<std::string> own = parts_of(written);
  const std::vector<std::string> whole = parts_of(demangled);
  if (is_exact) return own == whole;
  const auto is_alike = [](const std::string& part, const std::string& full) {
    return part == full || full.ends_with(part.starts_with("::") ? part : "::" + part);
  };
  return own.size() <= whole.size() && std::equal(own.begin(), own.end(), whole.begin(), is_alike);
}

}  // namespace assay
