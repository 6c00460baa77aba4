#include "properties/check/failure.h"

namespace assay {
namespace {

/// Shrinks one failure, within the time that it is given.
class FailureShrinker {
 public:
  FailureShrinker(Failure& failure, std::optional<std::chrono::duration<double>> time_limit,
                  const IsKnown& is_known)
      : failure_(failure),
        time_limit_(time_limit),
        is_known_(is_known && !is_known(failure) ? is_known : nullptr),
        seen_{failure.subject, failure.shrunk},
        sighting_(failure.finding) {}

  void run(const CaseSource& source, const Pins& pins) {
    repeat_if_intermittent();
    seen_.test = failure_.shrunk;
    Trial shrunk = shrink_while_there_is_time(source, pins);
    std::optional<Finding> finding = sighting_;
    const bool is_last_seen = shrunk.subject == seen_.subject && shrunk.test == seen_.test;
    if (!is_last_seen || (sighting_.kind == FindingKind::timeout && shrunk.test != failure_.shrunk))
      finding = failure_.reproduce(shrunk, false).finding;
    if (!finding) return;
    failure_.finding = std::move(*finding);
    failure_.subject = shrunk.subject;
    failure_.shrunk = std::move(shrunk.test);
    // Shrinking ends where a race only just shows.
    repeat_if_intermittent();
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct OutOfTime : std::exception {};

  bool is_late() const { return time_limit_ && Clock::now() - start_ > *time_limit_; }

  Trial shrink_while_there_is_time(const CaseSource& source, const Pins& pins) {
    try {
      return source.shrink(Trial(seen_), pins,
                           [this](const Trial& trial) { return still_fails(trial); });
    } catch (const OutOfTime&) {
      return seen_;
    }
  }

  bool still_fails(const Trial& trial) {
    if (is_late()) throw OutOfTime();
    const std::optional<Finding> finding = failure_.reproduce(trial, true).finding;
    // Racy cases must fail twice running, or they shrink to one that hardly ever does.
    if (!finding ||
        (trial.test.runs > kRunsWithEachGarbage && !failure_.reproduce(trial, true).finding))
      return false;
    if (is_known_ && is_known_({failure_.backend,
                                *finding,
                                trial.subject,
                                trial.test,
                                failure_.case_index,
                                trial.test,
                                {},
                                failure_.devices}))
      return false;
    std::tie(seen_, sighting_) = std::tie(trial, *finding);
    return true;
  }

  /// If the shrunk case's wrong result fails to show in one of a few tries, has it run many times.
  void repeat_if_intermittent() {
    constexpr int kTries = 4;
    // A try of a case this small costs next to nothing, so it is made even after the time is up.
    constexpr int64_t kSmall = int64_t{1} << 20;
    const FindingKind kind = failure_.finding.kind;
    const bool is_unscreened = failure_.subject->usage().runs > 1 || failure_.original.runs > 1;
    if (!is_unscreened || failure_.devices.empty() || failure_.devices.back()->is_simulated() ||
        (kind != FindingKind::mismatch && kind != FindingKind::unwritten_output))
      return;
    Trial plain{failure_.subject, failure_.shrunk};
    plain.test.runs = std::min(plain.test.runs, kRunsWithEachGarbage);
    const bool is_small = plain.subject->largest_buffer(plain.test.sizes) <= kSmall;
    for (int i = 0; i < kTries && !failure_.is_intermittent && (is_small || !is_late()); ++i)
      failure_.is_intermittent = !failure_.reproduce(plain, true).finding;
    if (!failure_.is_intermittent) return;
    for (Case* test : {&failure_.shrunk, &failure_.original})
      test->runs = runs_for_rare_fault(*failure_.subject, *test);
  }

  Failure& failure_;
  std::optional<std::chrono::duration<double>> time_limit_;
  /// Null unless there are known failures to steer clear of.
  IsKnown is_known_;
  Clock::time_point start_ = Clock::now();
  /// The latest case that failed, and how. It may not show again.
  Trial seen_;
  Finding sighting_;
};

}  // namespace

Failure Failure::of(const Trial& trial, int64_t case_index, const Finding& finding,
                    const Devices& ran_on, size_t failed) {
  Devices devices{ran_on.front()};
  if (failed > 0) devices.push_back(ran_on[failed]);
  return {.backend = std::string(ran_on[failed]->name()),
          .finding = finding,
          .subject = trial.subject,
          .shrunk = trial.test,
          .case_index = case_index,
          .original = trial.test,
          .original_map = finding.map,
          .devices = std::move(devices),
          .leads = finding.remarks};
}

Outcome Failure::reproduce(const Trial& trial, bool is_hasty,
                           std::optional<Contract> contract) const {
  const double patience = is_hasty && finding.kind == FindingKind::timeout ? 0.1 : 1;
  std::vector<Outcome> outcomes =
      run_trial(*trial.subject, trial.test, devices, {patience, contract});
  // With no devices, a case passes if nothing is wrong before it runs.
  if (outcomes.empty()) return Outcome::of_nothing();
  const std::optional<Finding>& shown = outcomes.back().finding;
  if (outcomes.size() < devices.size() || (shown && shown->kind != finding.kind)) return {};
  return std::move(outcomes.back());
}

void shrink_failure(const CaseSource& source, Failure& failure, const Pins& pins,
                    std::optional<std::chrono::duration<double>> time_limit,
                    const IsKnown& is_known) {
  FailureShrinker(failure, time_limit, is_known).run(source, pins);
}

}  // namespace assay
