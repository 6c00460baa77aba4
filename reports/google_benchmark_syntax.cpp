#include "reports/google_benchmark_syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace assay {
namespace {

/// Moves a string, from its opening quote. One that is not closed ends with its line.
void move_string(std::string_view& text, std::string& result) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"' && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  const std::string_view whole = text.substr(0, end + 1);
  for (const char c : as_utf8(whole)) {
    if (const auto code = static_cast<unsigned char>(c); code < ' ' && c != '\n') {
      result += fmt::format("\\u{:04x}", code);
    } else {
      result += c;
    }
  }
  text.remove_prefix(whole.size());
}

}  // namespace

std::string as_strict_json(std::string_view text) {
  constexpr std::array<std::string_view, 8> kNotFinite{"NaN", "-NaN", "Infinity", "-Infinity",
                                                       "nan", "-nan", "inf",      "-inf"};
  const auto is_next = [&](std::string_view word) { return text.starts_with(word); };
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    if (text.front() == '"') {
      move_string(text, result);
    } else if (const auto* word = std::ranges::find_if(kNotFinite, is_next);
               word != kNotFinite.end()) {
      result += "null";
      text.remove_prefix(word->size());
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace assay
