#pragma once

#include <regex>

#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/workload/device_set.h"
#include "app/workload/workload.h"
#include "bench/timer.h"
#include "properties/check/fault_ids.h"
#include "properties/check/runner.h"

namespace assay {

struct TimingPolicy {
  int64_t cpu_elements;
  int64_t gpu_elements;
  Effort effort;
};

/// One command's way from subjects to a report.
class Pipeline {
 public:
  Pipeline(const Context& context, std::string command);
  Report finish();
  void drop_sweeps();
  /// An op that is named with all its sizes then means just the kernels that would be used for
  /// them, each on its own processor. Large sizes are judged once, after the timing, and not in
  /// each case.
  void focus_on_given_sizes();
  void check(int64_t default_cases);
  /// Timing judges each output in any case. Only benchmarks whose names match will be timed.
  void skip_checks(const std::string& filter);
  void time(TimingPolicy policy);

 private:
  bool is_timed_on(const Subject& subject, Processor processor) const;
  /// Whether the user asked for it by its target, a glob, a variant or a knob.
  bool is_named(const Subject& subject) const;
  CheckOptions check_options(int64_t default_cases, size_t sources);
  /// Notes where entries got other cases than the plain number.
  void note_amounts(const std::vector<CheckResult>& results, const CheckOptions& settings);
  void record_coverage(const CheckResult& result);
  void record(const CaseSource& source, const CheckResult& result);
  /// A few new cases that pass do not show that a finding of the history is fixed. Its own case
  /// does.
  void recheck_open_findings();
  void time_one(const Timer& timer, Hardware& backend, size_t index, int64_t elements);

  const Options& options_;
  Recorder* recorder_;
  const KnownFindings& known_;
  FaultIds ids_;
  Workload workload_;
  DeviceSet backends_;
  Report report_;
  Progress progress_;
  bool is_checked_ = true;
  bool is_focused_ = false;
  bool checks_given_sizes_ = true;
  std::optional<std::regex> filter_;
};

}  // namespace assay
