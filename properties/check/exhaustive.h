#pragma once

#include "properties/check/runner.h"
#include "reports/records/exhaustive_record.h"

namespace assay {

/// A kernel for a function of one variable, and where to run it.
struct Contender {
  std::shared_ptr<const Subject> subject;
  Device* device;
};

struct ExhaustiveResult {
  ExhaustiveRecord record;
  /// A case is a run of consecutive bit patterns.
  Tally tally;
  /// Shrunk from the first of those that failed.
  std::optional<Failure> failure;
};

struct ExhaustiveOptions {
  /// Only one case in so many runs.
  int64_t stride = 1;
  /// With the share that is done. From any thread, but never from two at once.
  std::function<void(double)> on_progress;
};

/// Puts every bit pattern of their dtype through kernels for the same function, and gives a result
/// for each. Throws Unavailable.
std::vector<ExhaustiveResult> check_every_input(const std::vector<Contender>& contenders,
                                                const ExhaustiveOptions& options = {});

}  // namespace assay
