#include "core/base/text.h"

#include <fmt/ranges.h>

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <map>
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

constexpr std::string_view kReplacement = "\uFFFD";

/// The character that the text begins with, and its bytes; or 0 bytes if there is none.
std::pair<uint32_t, size_t> first_character(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return {};
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    code = code << 6 | (next & 0x3f);
  }
  const bool is_valid = code >= kLeast.at(length) && code <= 0x10ffff &&
                        code >> 11 != 0xd800 >> 11 && code != 0xfffe && code != 0xffff;
  return {code, is_valid ? length : 0};
}

std::string mended(std::string_view text, bool keeps_controls) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool reorders_text =
        (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
    result += length > 0 && (keeps_controls || !is_control) ? text.substr(0, length) : kReplacement;
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

/// A bound on the factor by which a mangled name's back-references, such as S1_ and T_, lengthen
/// it. Each may name a part that holds the earlier ones.
double growth_of(std::string_view symbol) {
  std::map<std::string_view, int> uses;
  for (size_t at = 0; at < symbol.size(); ++at) {
    if (symbol[at] != 'S' && symbol[at] != 'T') continue;
    const std::string_view ahead = symbol.substr(at, 4);
    const size_t end = ahead.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (end != std::string_view::npos && ahead[end] == '_') ++uses[ahead.substr(0, end)];
  }
  double growth = 1;
  for (const auto& [reference, count] : uses) growth *= count + 1;
  return growth;
}

}  // namespace

std::string as_utf8(std::string_view text) { return mended(text, true); }

std::string printable(std::string_view text) { return mended(text, false); }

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

bool is_utf16(std::string_view text) {
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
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
  // Unchecked, a name of a few hundred characters can ask for terabytes.
  constexpr double kMostGrowth = 0x1p18;
  if (!symbol.starts_with("_Z") || growth_of(symbol) > kMostGrowth) return "";
  const auto release = [](char* memory) { std::free(memory); };
  const std::unique_ptr<char, decltype(release)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return text ? text.get() : "";
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace assay
