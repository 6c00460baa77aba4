#pragma once

#include <string_view>

namespace assay {

/// Begins every catalog target. People need neither type it nor read it.
inline constexpr std::string_view kTargetPrefix = "assay.kernel.";

/// Begins the target of a Python function. Only its own test can make that subject again.
inline constexpr std::string_view kPythonPrefix = "python:";

constexpr std::string_view short_target(std::string_view target) {
  return target.starts_with(kTargetPrefix) ? target.substr(kTargetPrefix.size()) : target;
}

}  // namespace assay
