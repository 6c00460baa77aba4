#include "core/device/toolkit/source_numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>

#include "core/base/util/text.h"

namespace assay {
namespace {

bool is_in_word(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '\'';
}

/// The value of a word such as 128, 0x80, 1'024 or 128u.
std::optional<int64_t> integer_in(std::string word) {
  std::erase(word, '\'');
  word.erase(word.find_last_not_of("uUlL") + 1);
  const bool is_hexadecimal = word.starts_with("0x") || word.starts_with("0X");
  const char* end = word.data() + word.size();
  int64_t number = 0;
  const auto [rest, error] = std::from_chars(word.data() + (is_hexadecimal ? 2 : 0), end, number,
                                             is_hexadecimal ? 16 : 10);
  return error == std::errc() && rest == end ? std::optional(number) : std::nullopt;
}

}  // namespace

std::set<int64_t> numbers_in_source(std::string_view text) {
  std::set<int64_t> numbers;
  std::optional<int64_t> previous;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* start = std::find_if(at, text.end(), is_in_word);
    const std::string_view between = trimmed({at, start});
    at = std::find_if_not(start, text.end(), is_in_word);
    std::optional<int64_t> number = integer_in({start, at});
    if (number) numbers.insert(*number);
    if (number && previous && (between == "*" || (between == "<<" && *number < 63))) {
      const int64_t factor = between == "*" ? *number : int64_t{1} << *number;
      if (!__builtin_mul_overflow(*previous, factor, &*number)) numbers.insert(*number);
    }
    previous = number;
  }
  return numbers;
}

std::set<int64_t> numbers_compared_in_ptx(std::string_view ptx) {
  // A remainder by a constant becomes a product with that constant.
  constexpr std::array kMnemonics{"setp.", "min.", "max.", "rem.", "mul.lo.", "mad.lo."};
  std::set<int64_t> numbers;
  for (const std::string_view line : split(ptx, '\n')) {
    const auto has = [line = trimmed(line)](const char* start) { return line.starts_with(start); };
    if (std::ranges::any_of(kMnemonics, has))
      numbers.merge(numbers_in_source(line.substr(std::min(line.find(','), line.size()))));
  }
  return numbers;
}

}  // namespace assay
