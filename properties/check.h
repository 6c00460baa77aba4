#pragma once

#include <chrono>

#include "core/base/traits.h"
#include "properties/case_source.h"
#include "properties/trial.h"

namespace assay {

struct Failure;

struct CheckOptions {
  Sampling sampling;
  /// For each subject and back end.
  int64_t cases = 100;
  /// By target, for those that get fewer.
  Named<int64_t> fewer_cases;
  /// No case starts after this long.
  std::optional<std::chrono::duration<double>> time_limit;
  /// Nor does a step in shrinking, after this long. Without it, shrinking is repeatable.
  std::optional<std::chrono::duration<double>> shrink_limit;
  /// Whether the first batches run alone, so that a kernel which often hangs is waited for once,
  /// and not once by each thread.
  bool starts_alone = false;
  /// Whether to go back to knobs that are compiled already, as a Pace does, for more cases under
  /// fewer knobs. It needs a time limit, and none on the cases.
  bool revisits_knobs = false;
  bool counts_traits = false;
  /// Whether a failure, as it was found, is of a fault that the user has accepted. A check goes on
  /// past such failures, and no other is shrunk into one. It is called from any thread.
  std::function<bool(const Failure&)> is_known;
  /// Called with the cases done so far, from any thread but never from two at once.
  std::function<void(int64_t)> on_progress;
};

/// Where each failure may cost a new worker, or a wait for a hang.
inline constexpr std::chrono::seconds kShrinkLimitInWorker{4};

struct Failure {
  std::string backend;
  /// What the shrunk case gave.
  Finding finding;
  std::shared_ptr<const Subject> subject;
  Case shrunk;
  int64_t case_index = 0;
  Case original;
  ErrorMap original_map;
  /// Whether the case sometimes passes. Both forms of it are then run many times over.
  bool is_intermittent = false;
};

/// The back end that had the failure, after the first of all, which goes on guarding it.
Backends backends_behind(const Failure& failure, const Backends& backends);

/// Looks for a failure again, in other cases.
class Reproducer {
 public:
  Reproducer(const Failure& failure, const Backends& backends);

  /// Undecided if the finding is of another kind, or on another back end. In haste, a run is taken
  /// for a hang after a tenth of its time limit.
  Outcome outcome(const Trial& trial, bool is_hasty) const;

 private:
  FindingKind kind_;
  Backends backends_;
};

struct CheckResult {
  /// For each back end, up to and including the first case that failed and is not known.
  std::vector<Tally> tallies;
  /// That case, on the first back end where it failed.
  std::optional<Failure> failure;
  /// The first of those that are known.
  std::optional<Failure> known_failure;
  /// Whether it stopped because no back end supports the code.
  bool is_unsupported = false;
  /// Why a back end could not run some case, if that happened.
  std::string obstacle;
  /// Why only part of some case ran, if that happened.
  std::string shortfall;
  /// A result whose radii left some case undecided, if that happened.
  std::string vacuous_result;
  /// The cases that went back to earlier knobs.
  int64_t revisits = 0;
  /// For each back end.
  std::vector<Coverage> coverage;
  std::vector<Evidence> evidence;
  /// Of the cases that some back end decided, if they were asked for.
  Traits traits;
};

/// One case of the source. A failure is left as it was found.
CheckResult check_case(const CaseSource& source, int64_t index, const Backends& backends,
                       const CheckOptions& options);

/// Fills in the failure's shrunk case, and what that gives.
void shrink_failure(const CaseSource& source, Failure& failure, const Backends& backends,
                    const CheckOptions& options);

/// One result for each source. Unless the time limit cuts them short, they do not depend on the
/// number of threads. A source that cannot meet the pins runs no cases.
std::vector<CheckResult> check(const CaseSources& sources, const Backends& backends,
                               const CheckOptions& options);

inline std::vector<CheckResult> check(const Subjects& subjects, const Backends& backends,
                                      const CheckOptions& options) {
  return check(sources_of(subjects), backends, options);
}

}  // namespace assay
