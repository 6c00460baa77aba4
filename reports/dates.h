#pragma once

// Times are seconds since 1970, and are shown in UTC.

#include <optional>
#include <string>

namespace assay {

inline constexpr double kSecondsPerDay = 86400;

double current_time();

/// "2026-03-01"
std::string format_day(double time);
/// "2026-03-01T02:30:00+00:00"
std::string format_iso_date(double time);

/// Each form that Google Benchmark has used. One with no zone is taken as UTC.
std::optional<double> parse_date(const std::string& text);

}  // namespace assay
