#pragma once

#include <chrono>

#include "properties/check/trial.h"

namespace assay {

/// A case that failed, as it was found and as it was shrunk.
struct Failure {
  std::string backend;
  /// What the shrunk case gave.
  Finding finding;
  std::shared_ptr<const Subject> subject;
  Case shrunk;
  /// It is negative if the subject failed before it had any case.
  int64_t case_index = 0;
  Case original;
  ErrorMap original_map;
  /// The device that showed it, after the first of the trial, which goes on guarding that one.
  /// There are none if it showed before anything ran.
  Devices devices;
  /// Whether the case sometimes passes. Both forms of it are then run many times over.
  bool is_intermittent = false;
  /// What else was learnt of it, a line each. Those on its errors are of the case as it was found.
  std::vector<std::string> leads;

  /// For a case that failed on the device with this index among those that it was run on.
  static Failure of(const Trial& trial, int64_t case_index, const Finding& finding,
                    const Devices& ran_on, size_t failed);

  /// Runs another case in the same way. The outcome is undecided if its finding is of another kind,
  /// or on another device. In haste, a run is taken for a hang after a tenth of its time limit.
  Outcome reproduce(const Trial& trial, bool is_hasty, std::optional<Contract> contract = {}) const;
};

/// Whether a failure, as it was found, is of a fault that the user has accepted.
using IsKnown = std::function<bool(const Failure&)>;

/// For a subject whose every failure may cost a new worker, or a wait for a hang.
inline constexpr std::chrono::seconds kShrinkLimitInWorker{4};

/// Fills in the failure's shrunk case, and what that gives. It is not shrunk into a known failure.
/// Without a time limit, shrinking is repeatable.
void shrink_failure(const CaseSource& source, Failure& failure, const Pins& pins,
                    std::optional<std::chrono::duration<double>> time_limit,
                    const IsKnown& is_known = {});

}  // namespace assay
