#include "reports/escape.h"

#include <fmt/format.h>

#include <cctype>

#include "core/base/util/text.h"

namespace assay {
namespace {

void append_escaped(std::string& result, char c) {
  switch (c) {
    case '&': result += "&amp;"; break;
    case '<': result += "&lt;"; break;
    case '>': result += "&gt;"; break;
    case '"': result += "&quot;"; break;
    case '\'': result += "&#39;"; break;
    default: result += c;
  }
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string result;
  for (const std::string_view line : split(text, '\n')) {
    for (const char c : printable(line)) append_escaped(result, c);
    result += '\n';
  }
  result.pop_back();
  return result;
}

std::string escape_markdown(std::string_view text) {
  const std::string line = printable(text);
  const auto is_letter = [&](size_t i) {
    return i < line.size() && std::isalnum(static_cast<unsigned char>(line[i])) != 0;
  };
  std::string result;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool is_in_word = c == '_' && is_letter(i - 1) && is_letter(i + 1);
    if (std::string_view("\\`*_[]|~$!").find(c) != std::string_view::npos && !is_in_word) {
      result += fmt::format("&#{};", static_cast<int>(c));
    } else {
      append_escaped(result, c);
    }
    // Hosts link these even when they are escaped, but not when a word joiner follows.
    if (c == '@' || c == '#' || line.compare(i, 3, "://") == 0 || line.compare(i, 4, "www.") == 0)
      result += "&#8288;";
  }
  return result;
}

}  // namespace assay
