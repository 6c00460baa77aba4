#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/finding.h"

namespace assay {

/// How one kernel fared in validation.
struct GateRecord {
  struct Step {
    std::string name;
    Verdict verdict;
    std::string detail;
  };

  /// The least and the greatest value of a size that really ran.
  struct SizeRun {
    std::string name;
    int64_t least;
    int64_t greatest;
  };

  std::string target;
  /// "softmax, f32"
  std::string summary;
  /// The steps up to the first that failed.
  std::vector<Step> steps;

  // The rest is for a kernel that did not fail.
  std::vector<SizeRun> sizes;
  /// These three are as Evidence has them, or unset if no result was of a size to tell.
  std::optional<double> resolution;
  std::optional<double> resolution_when_large;
  std::optional<double> typical_resolution;
  std::optional<bool> is_repeatable;
  /// Why some cases were undecided, or had to be drawn again.
  std::vector<std::string> remarks;
  std::vector<std::string> unchecked;
};

}  // namespace assay
