#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// Without blanks and line ends at either end.
std::string_view trimmed(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

/// With each line ended by a line feed alone.
std::string with_line_feeds(std::string_view text);

std::string lower_case(std::string_view text);

/// The text with U+FFFD in place of whatever is not UTF-8.
std::string as_utf8(std::string_view text);

/// As that, with U+FFFD for control characters too, so that it is one line and steers no terminal.
std::string printable(std::string_view text);

/// Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The one of `known` that the word may be a slip for.
std::optional<std::string> closest_to(std::string_view word, const std::vector<std::string>& known);

/// "; did you mean 'cols'?" if one of `known` is close, or else "; there are rows, cols".
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

/// Empty if the symbol is not a mangled one.
std::string demangled(const std::string& symbol);

/// "1 case", "2 cases"
std::string count_of(int64_t count, std::string_view noun);

}  // namespace assay
