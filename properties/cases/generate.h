#pragma once

#include "properties/subjects/subject.h"

namespace assay {

/// Consecutive cases that share their knobs, because a compile costs as much as hundreds of runs.
inline constexpr int64_t kCasesPerBatch = 20;
/// After so many batches the knobs repeat, with other data. No run gets that far in order.
inline constexpr int64_t kBatchesInCycle = 5'000'000;

struct Sampling {
  uint64_t seed = 0;
  /// The most elements in any one buffer, unless pins or the subject's own sizes ask for more.
  int64_t max_elements = int64_t{1} << 17;
  Pins pins;
};

/// The case depends only on the sampling, the subject's name and the index. Most cases are tiny,
/// some have one size large, and the rest may have all. Nothing if the subject cannot take the
/// pins, or only at an absurd cost.
std::optional<Case> generate_case(const Subject& subject, const Sampling& sampling, int64_t index);

/// A case with these knobs and sizes, which the subject takes.
Case generate_case_at(const Subject& subject, const Sampling& sampling, const Knobs& knobs,
                      const Sizes& sizes, int64_t index);

}  // namespace assay
