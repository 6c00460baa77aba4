#include "reports/dates.h"

#include <fmt/chrono.h>

#include <ctime>

namespace assay {

double current_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string format_day(double time) {
  return fmt::format("{:%Y-%m-%d}", fmt::gmtime(static_cast<std::time_t>(time)));
}

std::string format_iso_date(double time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}+00:00", fmt::gmtime(static_cast<std::time_t>(time)));
}

std::optional<double> parse_date(const std::string& text) {
  for (const char* format : {"%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S",
                             "%m/%d/%y %H:%M:%S", "%Y/%m/%d-%H:%M:%S", "%Y-%m-%d"}) {
    std::tm parts{};
    if (strptime(text.c_str(), format, &parts) == nullptr) continue;
    const int64_t offset = parts.tm_gmtoff;
    return static_cast<double>(timegm(&parts) - offset);
  }
  return std::nullopt;
}

}  // namespace assay
