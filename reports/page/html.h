#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "reports/escape.h"

namespace assay::page {

/// Markup. The only way to make it of other text is html(), which escapes that.
class Html {
 public:
  Html() = default;

  /// For the project's own style and script.
  static Html trusted(std::string markup) {
    Html result;
    result.markup_ = std::move(markup);
    return result;
  }

  const std::string& markup() const { return markup_; }
  bool empty() const { return markup_.empty(); }
  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

 private:
  std::string markup_;
};

template <class Value>
auto as_markup(const Value& value) {
  if constexpr (std::is_same_v<Value, Html>) {
    return std::string_view(value.markup());
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else {
    return escape_markup(value);
  }
}

/// Fills in a pattern. Every argument is text, unless it is Html.
template <class... Values>
Html html(fmt::format_string<decltype(as_markup(std::declval<Values>()))...> pattern,
          const Values&... values) {
  return Html::trusted(fmt::format(pattern, as_markup(values)...));
}

enum class Tone : uint8_t { good, bad, warn, plain };

inline const char* class_of(Tone tone) {
  return std::array{"good", "bad", "warn", "plain"}.at(static_cast<size_t>(tone));
}

/// With a sign, so that its colour is not needed.
inline Html badge(Tone tone, std::string_view text) {
  return html(R"(<span class="badge {}">{} {}</span>)", class_of(tone),
              std::array{"✓", "✗", "!", "–"}.at(static_cast<size_t>(tone)), text);
}

/// A share as a bar and a number.
inline Html meter(double share) {
  return html(R"(<span class="meter"><i><b style="width:{:.0f}%"></b></i>{:.0f}%</span>)",
              100 * std::min(share, 1.0), 100 * share);
}

/// The attributes by which the page's filter knows an item.
inline Html filtered_by(std::string_view words, bool is_problem) {
  return html(R"(data-words="{}"{})", words, is_problem ? " data-problem" : "");
}

}  // namespace assay::page
