#include "core/base/util/text.h"

#include <fmt/ranges.h>

#include <cxxabi.h>

#include <utf8.h>
#include <algorithm>
#include <cctype>
#include <memory>
#include <numeric>
#include <utility>

namespace assay {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

/// Whether the character steers a terminal, reorders text, or may not stand in XML.
bool is_unprintable(char32_t code) {
  const bool reorders_text =
      (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text || code == 0xfffe ||
         code == 0xffff;
}

}  // namespace

std::string as_utf8(std::string_view text) {
  // The blank completes a sequence that is cut short, at which some versions of the library throw.
  std::string valid = utf8::replace_invalid(std::string(text) + ' ');
  valid.pop_back();
  return valid;
}

std::string printable(std::string_view text) {
  std::u32string characters = utf8::utf8to32(as_utf8(text));
  std::ranges::replace_if(characters, is_unprintable, U'\uFFFD');
  return utf8::utf32to8(characters);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string with_line_feeds(std::string_view text) {
  std::string lines;
  lines.reserve(text.size());
  char previous = 0;
  for (const char c : text) {
    if (c != '\n' || previous != '\r') lines += c == '\r' ? '\n' : c;
    previous = c;
  }
  return lines;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

std::optional<std::string> closest_to(std::string_view word,
                                      const std::vector<std::string>& known) {
  if (known.empty()) return std::nullopt;
  const auto distance = [lower = lower_case(word)](const std::string& other) {
    return edit_distance(lower, lower_case(other));
  };
  std::string closest = std::ranges::min(known, {}, distance);
  if (distance(closest) > std::min<size_t>(2, word.size() / 2)) return std::nullopt;
  return closest;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  if (known.empty()) return "";
  if (const std::optional<std::string> closest = closest_to(word, known))
    return fmt::format("; did you mean '{}'?", *closest);
  return fmt::format("; there are {}", fmt::join(known, ", "));
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return "";
  const auto release = [](char* memory) { std::free(memory); };
  const std::unique_ptr<char, decltype(release)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return text ? text.get() : "";
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace assay
