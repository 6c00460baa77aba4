#pragma once

#include "properties/cases/special_cases.h"
#include "properties/check/runner.h"

namespace assay {

/// Takes one source through the stages of a check, up to the first that fails. The stages that have
/// a name in docs/validating.md each add a line to the result's record.
class Stages {
 public:
  /// The devices and the options must outlive it.
  Stages(std::shared_ptr<const CaseSource> source, const Devices& devices,
         const CheckOptions& options);

  /// Takes the stages that come before the generated cases. Gives the assignment for those, which
  /// the caller runs beside other sources' assignments, unless the check has ended.
  std::optional<Assignment> begin();
  /// Counts cases that have run, and shrinks their failures. Gives whether none has failed.
  bool take_in(CaseResults results);
  /// Takes the stages after the generated cases, and gives the verdict.
  CheckResult finish() &&;

 private:
  // Each of these gives whether the next is worth taking.
  bool check_regressions();
  bool check_metadata(const Case& test);
  bool check_limits(const std::vector<Case>& corners);
  bool check_in_simulator();
  bool check_edges();
  bool check_precision();
  bool check_knob_values();
  bool end_cases();
  bool check_shapes();
  bool check_repeats();
  bool check_large();

  Assignment generated_cases(std::vector<size_t> devices) const;
  /// Runs the cases side by side, as far as the steps or the time go.
  CaseResults run_listed(const std::vector<Case>& cases, const std::vector<size_t>& devices,
                         double most_steps = HUGE_VAL,
                         std::optional<std::chrono::duration<double>> time_limit = {}) const;
  /// Runs the cases one by one on each hardware device, but for those that memory or time does not
  /// allow there.
  CaseResults run_each(const std::vector<Case>& cases);
  CaseResults run_large_in_simulator(const std::vector<Case>& cases);
  CaseResults run_shape(const ListedShape& shape);
  bool is_within_cap(const Sizes& sizes) const;

  /// Finds what the failing cases share, and ends the step.
  void explain(Failure& failure);
  /// Adds a lead if one key of a manifest would make a mismatch right.
  void name_looser_contract(Failure& failure) const;
  void describe_coverage();

  void start(const char* step);
  bool end(Verdict verdict, std::string detail);
  bool skip(std::string reason);
  std::string summarize(const CaseResults& results, const std::vector<size_t>& devices) const;
  std::string first_device_name() const;
  Pacing pacing(std::optional<std::chrono::duration<double>> time_limit = {}) const;
  /// What the device that must pass the subject has covered.
  const Reach& reach() const { return result_.reach[able_.back()]; }

  std::shared_ptr<const CaseSource> source_;
  /// Null if each case has its own.
  std::shared_ptr<const Subject> subject_;
  const Devices& devices_;
  const CheckOptions& options_;
  CaseOptions case_options_;
  /// The devices that can run it, and those of them that are not simulated.
  std::vector<size_t> able_;
  std::vector<size_t> hardware_;
  /// Those that the generated cases run on. There are none if the check ended before them.
  std::vector<size_t> drawn_on_;
  CheckResult result_;
  const char* step_ = "";
  std::optional<Edges> edges_;
  /// Why each end that did not run could not.
  std::map<Reach::Value, std::string> obstacles_at_ends_;
};

/// The values of stated knobs that the subject takes and that have not run.
std::vector<Reach::Value> missed_knob_values(const Subject& subject, const Sampling& sampling,
                                             const Reach& reach);

/// Sets the result's verdict from its cases and its doubts.
void decide(const CaseSource& source, const std::vector<std::string>& devices, CheckResult& result);

/// Names the edges and the knobs' values that did not run. An end that had an obstacle is a doubt,
/// and anything else is a gap.
void name_gaps(const Subject& subject, const Sampling& sampling, const Edges& edges,
               const Reach& reach, const std::map<Reach::Value, std::string>& obstacles,
               CheckResult& result);

}  // namespace assay
