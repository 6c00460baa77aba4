#pragma once

#include "core/base/error.h"
#include "core/base/text.h"

namespace assay {

/// Depth can overflow the stack, and small values take many times their text in memory. The
/// library's own hook for watching a parse takes quadratic time over a list of objects.
inline void require_json_within_limits(std::string_view text, int64_t most_values) {
  constexpr int kDeepest = 64;
  int64_t depth = 0;
  int64_t values = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    const bool opens = c == '[' || c == '{';
    if (c == ']' || c == '}') --depth;
    if (opens && ++depth > kDeepest)
      throw InputError("it is nested over the limit of {} deep", kDeepest);
    if ((opens || c == ',') && ++values > most_values)
      throw InputError("it is over the limit of {} JSON values", most_values);
  }
}

/// For a user's file, as one of nlohmann's types. Throws InputError.
template <class Json>
Json parse_json(std::string_view text, int64_t most_values) {
  // The library's message ends with the last token, however long.
  constexpr size_t kMostShown = 200;
  require_json_within_limits(text, most_values);
  try {
    return Json::parse(text);
  } catch (const typename Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError("it is not valid JSON, or was cut short: {}",
                     printable(message.substr(message.find("] ") + 2, kMostShown)));
  }
}

}  // namespace assay
