#pragma once

// The one way from a subject to a verdict. Every command configures it, and none goes round it.

#include "properties/cases/shape_list.h"
#include "properties/check/batches.h"
#include "reports/records/gate.h"

namespace assay {

struct CheckOptions {
  Sampling sampling;
  /// The generated cases, for each subject and device.
  int64_t cases = 100;
  /// Unset if the user has said how much work to do, and a pass then names what that left out.
  /// Otherwise the generated cases stop after about this many steps, and further cases go to each
  /// edge of the domain that those have missed.
  std::optional<double> default_steps;
  /// No generated case starts after this long.
  std::optional<std::chrono::duration<double>> time_limit;
  /// A cap of the user's on the buffers of directed cases.
  std::optional<int64_t> most_elements;
  /// Validation starts no more of the cases that look for races once they have taken these steps.
  double most_stress_steps = 0x1p26;
  /// Validation leaves out the large cases that take more steps than this to run.
  double most_large_steps = HUGE_VAL;
  /// Cases that have failed before, for a check of one subject. They run first.
  std::vector<Case> regressions;

  /// Whether to take each subject through every step of docs/validating.md but its timing.
  bool validates = false;
  /// Whether a pass needs the edges of a domain that nobody has stated, as it does those of others.
  bool needs_edges = false;
  /// Shapes that must pass too, and the file that lists them.
  std::vector<ListedShape> shapes;
  std::string shapes_file;

  bool shrinks = true;
  /// How long a failure is shrunk for, where each attempt is costly.
  std::chrono::duration<double> shrink_limit = kShrinkLimitInWorker;
  /// As Pacing has it.
  bool revisits_knobs = false;
  /// These two are as CaseOptions has them.
  bool counts_traits = false;
  IsKnown is_known;
  /// Called with a finding before its case is shrunk.
  std::function<void(const Finding&)> on_finding;
  /// Called with the step that is under way and its cases so far. It is called from any thread, but
  /// never from two at once.
  std::function<void(std::string_view, int64_t)> on_progress;
};

struct CheckResult : CaseResults {
  using CaseResults::CaseResults;

  Verdict verdict = Verdict::undecided;
  /// Why it is undecided, and what would settle it. There are none if no case ran.
  std::vector<std::string> doubts;
  /// The edges of the domain that a pass has not reached, because the work was bounded.
  std::vector<std::string> gaps;
  /// For a subject that runs on one kind of hardware: the device that must pass it. The simulator
  /// can still fail it.
  std::optional<size_t> deciding_device;
  /// Its steps, and what they covered.
  GateRecord gate;
};

/// One result for each source. Each runs on those of the devices that can run it. Unless the time
/// limit cuts them short, the results depend on neither the threads nor the machine's load.
std::vector<CheckResult> check(const CaseSources& sources, const Devices& devices,
                               const CheckOptions& options);

inline std::vector<CheckResult> check(const Subjects& subjects, const Devices& devices,
                                      const CheckOptions& options) {
  return check(sources_of(subjects), devices, options);
}

/// The indices of the devices that can run the source's cases.
std::vector<size_t> able_devices(const CaseSource& source, const Devices& devices);

/// Gives the verdict that the result's cases have earned, for a caller that has gathered them with
/// run_case() under a bound of the user's. `devices` names each of the check's devices.
void conclude(const CaseSource& source, const Sampling& sampling,
              const std::vector<std::string>& devices, CheckResult& result);

}  // namespace assay
