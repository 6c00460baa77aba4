#pragma once

// Runs the cases of many sources on all threads, and counts them in their order.

#include "properties/check/failure.h"
#include "properties/check/reach.h"
#include "reports/records/coverage.h"
#include "reports/records/traits.h"

namespace assay {

/// How each case is made, run and counted.
struct CaseOptions {
  Sampling sampling;
  bool counts_traits = false;
  /// Whether to record every value that each size has had, even in a domain that is not stated.
  bool keeps_values = false;
  /// A check goes on past a known failure. This is called from any thread.
  IsKnown is_known;
};

/// What some cases have shown. The vectors have an item for each device of the check.
struct CaseResults {
  explicit CaseResults(size_t devices = 0)
      : tallies(devices), reach(devices), coverage(devices), evidence(devices) {}

  /// The cases up to and including the first that failed and is not known.
  int64_t cases = 0;
  std::vector<Tally> tallies;
  std::vector<Reach> reach;
  std::vector<Coverage> coverage;
  std::vector<Evidence> evidence;
  /// That case, on the first device where it failed.
  std::optional<Failure> failure;
  /// The first of the failures that are known.
  std::optional<Failure> known_failure;
  /// Whether it stopped because no device supports the code.
  bool is_unsupported = false;
  /// Why a device could not run some drawn case, if that happened.
  std::string obstacle;
  /// Why only part of some case ran, or a directed one did not run, if that happened.
  std::string shortfall;
  /// The most elements in a buffer of any case that ran.
  int64_t most_elements = 0;
  /// The cases that went back to earlier knobs.
  int64_t revisits = 0;
  /// The traits of the cases that some device decided, if they were asked for.
  Traits traits;

  double steps() const;
  /// Takes in the cases that came next.
  void add(CaseResults later);
};

/// Some cases of one source, and the devices to run them on.
struct Assignment {
  std::shared_ptr<const CaseSource> source;
  /// Indices among the check's devices.
  std::vector<size_t> devices;
  int64_t cases = 0;
  /// No more cases start once about this much work is done. Work is counted in steps, so the same
  /// cases run however busy the machine is.
  double most_steps = HUGE_VAL;
  /// The cases that one thread runs in a row.
  int64_t batch_size = kCasesPerBatch;
  /// The batches between two looks at the work done. It does not depend on the threads.
  int64_t batches_per_round = 8;
};

/// One case of an assignment. A failure is left as it was found.
CaseResults run_case(const Assignment& assignment, int64_t index, const Devices& devices,
                     const CaseOptions& options);

struct Pacing {
  /// No case starts after this long.
  std::optional<std::chrono::duration<double>> time_limit;
  /// Whether to go back to knobs that are compiled already, as a Pace does, for more cases under
  /// fewer knobs. This needs a time limit, and none on the cases.
  bool revisits_knobs = false;
  /// Called with the cases done so far, from any thread but never from two at once.
  std::function<void(int64_t)> on_progress;
};

/// The results of each assignment. Unless a time limit cuts them short, they do not depend on the
/// number of threads. A source that cannot meet the pins runs no cases.
std::vector<CaseResults> run_assignments(const std::vector<Assignment>& assignments,
                                         const Devices& devices, const CaseOptions& options,
                                         const Pacing& pacing = {});

}  // namespace assay
