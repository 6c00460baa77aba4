#include "core/sim/ptx/printing.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdio>

namespace assay::ptx {
namespace {

constexpr int kWidest = 4096;

/// One conversion, such as "%-8.3f".
class Conversion {
 public:
  /// Takes it from the start of the text, after its percent sign.
  Conversion(std::string_view& text, const PrintArguments& arguments)
      : text_(text), arguments_(arguments), flags_(take_any_of("#0- +")), width_(take_number()) {
    if (!take_any_of(".").empty()) precision_ = take_number();
    length_ = take_any_of("hlzjt");
  }

  /// False if CUDA has no such conversion.
  bool write(char letter, std::string& out) const {
    const auto is_among = [&](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    const bool is_long = !length_.empty() && length_.front() != 'h';
    if (letter == '%') {
      out += letter;
    } else if (is_among("diouxX") && is_long) {
      out += formatted("ll", letter, arguments_.next(8));
    } else if (is_among("diouxXc")) {
      out += formatted(is_long ? "" : length_.substr(0, 2), letter,
                       static_cast<int>(arguments_.next(4)));
    } else if (is_among("eEfFgGaA")) {
      out += formatted("", letter, std::bit_cast<double>(arguments_.next(8)));
    } else if (letter == 'p') {
      out += formatted("", letter, std::bit_cast<const void*>(arguments_.next(8)));
    } else if (letter == 's') {
      const uint64_t address = arguments_.next(8);
      const std::string text =
          address == 0 ? "(null)" : arguments_.text_at(address, static_cast<size_t>(precision_));
      out += formatted("", letter, text.c_str());
    } else {
      return false;
    }
    return true;
  }

 private:
  std::string_view take_any_of(std::string_view letters) {
    const std::string_view taken = text_.substr(0, text_.find_first_not_of(letters));
    text_.remove_prefix(taken.size());
    return taken;
  }

  int take_number() {
    if (!take_any_of("*").empty())
      return std::clamp(static_cast<int>(arguments_.next(4)), -kWidest, kWidest);
    int number = 0;
    for (const char digit : take_any_of("0123456789"))
      number = std::min(number * 10 + (digit - '0'), kWidest);
    return number;
  }

  template <class Value>
  std::string formatted(std::string_view length, char letter, Value value) const {
    const std::string format = fmt::format("%{}*.*{}{}", flags_, length, letter);
    std::string text(std::snprintf(nullptr, 0, format.c_str(), width_, precision_, value), '\0');
    std::snprintf(text.data(), text.size() + 1, format.c_str(), width_, precision_, value);
    return text;
  }

  std::string_view& text_;
  const PrintArguments& arguments_;
  std::string_view flags_;
  int width_;
  int precision_ = -1;
  std::string_view length_;
};

}  // namespace

std::string format_as_printf(std::string_view format, const PrintArguments& arguments) {
  std::string out;
  for (size_t percent = 0; (percent = format.find('%')) != std::string_view::npos;) {
    out += format.substr(0, percent);
    const std::string_view whole = format.substr(percent);
    format.remove_prefix(percent + 1);
    const Conversion conversion(format, arguments);
    if (!format.empty() && conversion.write(format.front(), out)) {
      format.remove_prefix(1);
    } else {
      out += whole.substr(0, whole.size() - format.size());
    }
  }
  return out + std::string(format);
}

}  // namespace assay::ptx
