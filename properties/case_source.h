#pragma once

#include "properties/subject.h"

namespace assay {

/// Consecutive cases that share their knobs, because a compile costs as much as hundreds of runs.
inline constexpr int64_t kCasesPerBatch = 20;

struct Sampling {
  uint64_t seed = 0;
  /// In any one buffer, unless pins or the subject's own sizes ask for more.
  int64_t max_elements = int64_t{1} << 17;
  Pins pins;
};

/// Depends only on the sampling, the subject's target and the index. Nothing if the subject cannot
/// take the pins, or only at an absurd cost.
std::optional<Case> generate_case(const Subject& subject, const Sampling& sampling, int64_t index);

}  // namespace assay
