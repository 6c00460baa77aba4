#include "reports/google_benchmark_syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/base/util/text.h"

namespace assay {
namespace {

/// Moves a string, from its opening quote. One that is not closed ends with its line. `keys` are
/// those that its object has had so far.
void move_string(std::string_view& text, std::unordered_set<std::string_view>& keys,
                 std::string& result) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"' && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  std::string_view whole = text.substr(0, end + 1);
  text.remove_prefix(whole.size());
  // A row's counters come after its own keys, and may have the same names.
  const size_t next = text.find_first_not_of(" \t\n");
  if (next != std::string_view::npos && text[next] == ':' && !keys.insert(whole).second)
    whole = "\"a counter\"";
  for (const char c : as_utf8(whole)) {
    if (const auto code = static_cast<unsigned char>(c); code < ' ' && c != '\n') {
      result += fmt::format("\\u{:04x}", code);
    } else {
      result += c;
    }
  }
}

}  // namespace

std::string as_strict_json(std::string_view text) {
  constexpr std::array<std::string_view, 8> kNotFinite{"NaN", "-NaN", "Infinity", "-Infinity",
                                                       "nan", "-nan", "inf",      "-inf"};
  const auto is_next = [&](std::string_view word) { return text.starts_with(word); };
  std::string result;
  result.reserve(text.size());
  std::unordered_set<std::string_view> keys;
  while (!text.empty()) {
    if (text.front() == '"') {
      move_string(text, keys, result);
    } else if (const auto* word = std::ranges::find_if(kNotFinite, is_next);
               word != kNotFinite.end()) {
      result += "null";
      text.remove_prefix(word->size());
    } else {
      if (text.front() == '{') keys = {};
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace assay
