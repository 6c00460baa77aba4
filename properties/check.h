#pragma once

#include <chrono>

#include "properties/case_source.h"
#include "properties/trial.h"

namespace assay {

struct CheckOptions {
  Sampling sampling;
  /// For each subject and back end.
  int64_t cases = 100;
  /// No case starts after this long.
  std::optional<std::chrono::duration<double>> time_limit;
  /// Called with the cases done so far, from any thread but never from two at once.
  std::function<void(int64_t)> on_progress;
};

struct Failure {
  std::string backend;
  /// What the shrunk case gave.
  Finding finding;
  std::shared_ptr<const Subject> subject;
  Case shrunk;
  int64_t case_index = 0;
  Sizes original_sizes;
};

struct CheckResult {
  /// For each back end, up to and including the first case that failed.
  std::vector<Tally> tallies;
  /// That case, on the first back end where it failed.
  std::optional<Failure> failure;
  /// Why a back end could not run some case, if that happened.
  std::string obstacle;
  /// A result whose radii left some case undecided, if that happened.
  std::string vacuous_result;
  /// For each back end.
  std::vector<Coverage> coverage;
};

/// One result for each source. Unless the time limit cuts them short, they do not depend on the
/// number of threads. A source that cannot meet the pins runs no cases.
std::vector<CheckResult> check(const CaseSources& sources, const Backends& backends,
                               const CheckOptions& options);

inline std::vector<CheckResult> check(const Subjects& subjects, const Backends& backends,
                                      const CheckOptions& options) {
  return check(sources_of(subjects), backends, options);
}

}  // namespace assay
