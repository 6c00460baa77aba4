#pragma once

#include <string_view>

#include "core/base/error.h"
#include "core/base/util/text.h"

namespace assay {

/// Parses a user's file as one of nlohmann's types. Throws InputError, also for a file with over
/// `most_values` values, since small values take many times their text in memory.
template <class Json>
Json parse_json(std::string_view text, int64_t most_values) {
  using Event = typename Json::parse_event_t;
  constexpr int kDeepest = 64;
  // The library's message ends with the last token, however long that is.
  constexpr size_t kMostShown = 200;

  // The library takes quadratic time over a list of objects that a callback keeps. So the first
  // pass only counts, and drops each value as it ends.
  int64_t values = 0;
  const auto count = [&](int depth, Event event, const Json& /*parsed*/) {
    const bool opens = event == Event::object_start || event == Event::array_start;
    if (opens && depth >= kDeepest)
      throw InputError("it is nested over the limit of {} deep", kDeepest);
    if ((opens || event == Event::value) && ++values > most_values)
      throw InputError("it is over the limit of {} JSON values", most_values);
    return opens || event == Event::key;
  };
  try {
    std::ignore = Json::parse(text, count);
    return Json::parse(text);
  } catch (const typename Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError("it is not valid JSON, or was cut short: {}",
                     printable(message.substr(message.find("] ") + 2, kMostShown)));
  }
}

}  // namespace assay
