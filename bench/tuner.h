#pragma once

#include "core/catalog/selection.h"
#include "core/device/hardware.h"
#include "properties/check/runner.h"

namespace assay {

struct TuningProblem {
  Request request;
  /// The data to time on.
  Case test;
  /// Those that the search leaves as they are.
  std::string variant;
  Knobs pinned;
  uint64_t seed = 0;
  /// After this long, only the few schedules in hand are finished.
  std::chrono::duration<double> time_limit = std::chrono::minutes(1);
  std::function<void(size_t tried)> on_progress;
};

struct Candidate {
  Schedule schedule;
  double time_ns = 0;
};

struct ScheduleSearch {
  /// Each passed a check on the device before it was timed. The fastest comes first.
  std::vector<Candidate> timed;
  /// Of all those checks.
  Tally tally;
  /// The search ends with the first.
  std::optional<Failure> failure;
};

/// Starts from the request's schedule and from each variant. Then, for as long as that gains
/// anything, it tries all schedules a step away from the fastest of each promising variant.
ScheduleSearch search_schedules(const Family& family, const TuningProblem& problem,
                                Hardware& device);

}  // namespace assay
