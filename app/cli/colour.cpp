#include "app/cli/colour.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <regex>

namespace assay {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

bool takes_escapes(int descriptor) {
  return isatty(descriptor) != 0 && environment_value("TERM") != "dumb";
}

bool wants_colour(int descriptor) {
  return takes_escapes(descriptor) && environment_value("NO_COLOR").empty();
}

std::string with_colour(std::string_view report) {
  constexpr std::array<std::pair<const char*, const char*>, 4> kStyles{
      {{"(^|\n)(pass)(:)", "$1\033[1;32m$2\033[0m$3"},
       {"(^|\n)(fail)(:)", "$1\033[1;31m$2\033[0m$3"},
       {"(^|\n)(undecided)(:)", "$1\033[1;33m$2\033[0m$3"},
       {"(  )(FAILED)\\b", "$1\033[1;31m$2\033[0m"}}};
  std::string text(report);
  for (const auto& [pattern, styled] : kStyles)
    text = std::regex_replace(text, std::regex(pattern), styled);
  return text;
}

}  // namespace assay
