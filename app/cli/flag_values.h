#pragma once

// Each throws CLI::ValidationError, naming the flag.

#include <CLI/Error.hpp>
#include <charconv>
#include <chrono>
#include <cmath>
#include <map>

#include "reports/records/shard.h"

namespace assay {

/// Decimal only: the library would read 010 as 8, and wrap -1 around.
template <class Integer>
Integer parse_integer(const std::string& flag, const std::string& text, Integer min, Integer max) {
  Integer value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *rest != '\0' || value < min || value > max) {
    throw CLI::ValidationError(flag, "'" + text + "' is not an integer from " +
                                         std::to_string(min) + " to " + std::to_string(max));
  }
  return value;
}

/// A number above 0, times the worth of its unit.
inline double parse_quantity(const std::string& flag, const std::string& text,
                             const std::map<std::string, double>& units,
                             const std::string& expected) {
  double amount = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const auto unit = units.find(rest);
  if (error != std::errc() || unit == units.end() || !std::isfinite(amount) || amount <= 0)
    throw CLI::ValidationError(flag, "'" + text + "' is not " + expected);
  return amount * unit->second;
}

inline std::chrono::duration<double> parse_duration(const std::string& flag,
                                                    const std::string& text) {
  return std::chrono::duration<double>(
      parse_quantity(flag, text, {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}},
                     "a duration such as 90s, 5m or 8h"));
}

/// The sign is needed, as 0.05 could mean either.
inline double parse_percentage(const std::string& flag, const std::string& text) {
  return parse_quantity(flag, text, {{"%", 0.01}}, "a percentage such as 3%");
}

inline Shard parse_shard(const std::string& flag, const std::string& text) {
  const size_t slash = text.find('/');
  if (slash == std::string::npos)
    throw CLI::ValidationError(flag, "'" + text + "' is not I/N, such as 0/4");
  const auto count = parse_integer<int64_t>(flag + " I/N, N", text.substr(slash + 1), 1, 1'000'000);
  return {parse_integer<int64_t>(flag + " I/N, I", text.substr(0, slash), 0, count - 1), count};
}

}  // namespace assay
