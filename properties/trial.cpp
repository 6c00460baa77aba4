#include "properties/trial.h"

#include <fmt/ranges.h>

#include "core/base/error.h"
#include "properties/sample.h"

namespace assay {
namespace {

/// Of each back end in turn, until one has a finding. Where a back end could not run the plan, its
/// outcome has the obstacle and its execution is missing.
struct Runs {
  std::vector<Outcome> outcomes;
  std::map<size_t, Execution> executions;

  Runs(const Backends& backends, const std::function<Execution(Backend&)>& run) {
    for (Backend* backend : backends) {
      Outcome& outcome = outcomes.emplace_back();
      try {
        Execution execution = run(*backend);
        if (execution.finding) {
          outcome = Outcome::failed(std::move(*execution.finding));
          break;
        }
        // One that is undecided can only get worse.
        outcome = execution.shortfall.empty() ? Outcome::of_nothing()
                                              : Outcome{.shortfall = execution.shortfall};
        outcome.evidence.seconds = execution.seconds;
        if (!execution.shortfall.empty() && execution.results.empty()) continue;
        executions.emplace(outcomes.size() - 1, std::move(execution));
      } catch (const Unavailable& error) {
        outcome.obstacle = error.what();
      }
    }
  }
};

/// Puts the oracle's own results where a sample of blocks has left none.
void fill_gaps(const Subject& subject, const OpCall& call, std::vector<HostTensor>& results) {
  const std::vector<HostTensor> truths = subject.true_results(call);
  for (size_t slot = 0; slot < results.size(); ++slot) {
    HostTensor& result = results[slot];
    const Scalar unknown = poison(result.dtype());
    for (int64_t i = 0, size = result.size(); i < size; ++i) {
      if (result.at(i) == unknown) result.put(i, truths[slot].at(i));
    }
  }
}

/// Takes the outcomes of one execution's runs. Where threads raced to write sums, a wrong result is
/// that race's doing if the sums were far apart, or if another order gave a right one.
Outcome merge_runs(std::span<Outcome> runs, const std::optional<WriteRace>& race) {
  const bool has_right_one =
      std::ranges::any_of(runs, [](const Outcome& run) { return run.verdict == Verdict::pass; });
  Outcome merged = Outcome::of_nothing();
  for (Outcome& run : runs) merged.merge(std::move(run));
  if (merged.finding && race && (race->is_gross || has_right_one)) {
    merged.finding->kind = FindingKind::race;
    merged.finding->message =
        fmt::format("{}; their values differ, and {}", race->message, merged.finding->message);
  }
  return merged;
}

std::vector<Outcome> run_whole(const Subject& subject, const Case& test, const Plan& plan,
                               const Backends& backends) {
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  Runs runs(backends, [&](Backend& backend) { return backend.execute(plan, call.buffers); });
  if (runs.executions.empty()) return runs.outcomes;

  std::vector<std::vector<HostTensor>> results;
  for (auto& [owner, execution] : runs.executions) {
    if (execution.has_gaps) fill_gaps(subject, call, execution.results);
    results.push_back(std::move(execution.results));
    for (Deviation& deviation : execution.deviations)
      results.push_back(std::move(deviation.results));
  }
  std::vector<Outcome> judged = subject.judge(test, call, results);
  auto next = judged.begin();
  for (const auto& [owner, execution] : runs.executions) {
    Outcome& outcome = runs.outcomes[owner];
    const auto first = next++;
    for (const Deviation& deviation : execution.deviations) {
      if (next->finding) next->finding->message += ", " + deviation.circumstance;
      ++next;
    }
    outcome.merge(merge_runs({first, next}, execution.write_race));
    if (is_simulator(*backends[owner])) continue;
    outcome.evidence.repeated = test.runs > 1 ? 1 : 0;
    outcome.evidence.unrepeatable = execution.deviations.empty() ? 0 : 1;
  }
  return runs.outcomes;
}

std::vector<Outcome> run_sampled(const Subject& subject, const Case& test, const Plan& plan,
                                 const Backends& backends) {
  if (!Sample::is_possible(subject.op(), test.sizes))
    return std::vector(backends.size(),
                       Outcome{.obstacle = "no part of the result is small enough to judge"});
  const Sample sample(subject.op(), subject.dtype(), test);
  Runs runs(backends, [&](Backend& backend) {
    return backend.sample(plan, sample.tiles(), sample.windows());
  });
  for (auto& [owner, execution] : runs.executions) {
    Outcome& outcome = runs.outcomes[owner];
    for (size_t i = 0; i < execution.windows.size() && !outcome.finding; ++i) {
      const Window& window = execution.windows[i];
      const OpCall call = sample.call_for(window);
      std::vector<HostTensor> result{std::move(execution.results[i])};
      if (execution.has_gaps) fill_gaps(subject, call, result);
      Outcome part = subject.judge(test, call, {&result, 1}).front();
      if (part.finding) {
        part.finding->message +=
            fmt::format(", counting from {}{}", subject.op().result().name, window.first);
      }
      outcome.merge(merge_runs({&part, 1}, execution.write_race));
    }
  }
  return runs.outcomes;
}

}  // namespace

std::variant<Plan, Finding> prepare_trial(const Subject& subject, const Case& test) {
  try {
    if (auto problem = subject.find_inconsistency(test))
      return Finding{FindingKind::metadata, *problem};
    return plan_case(subject, test);
  } catch (const Error& error) {
    return finding_from(error);
  }
}

std::vector<Outcome> run_trial(const Subject& subject, const Case& test, const Backends& backends,
                               double patience) {
  std::variant<Plan, Finding> prepared = prepare_trial(subject, test);
  if (const auto* finding = std::get_if<Finding>(&prepared)) return {Outcome::failed(*finding)};
  Plan& plan = std::get<Plan>(prepared);
  plan.time_limit *= patience;
  return (test.is_sampled ? run_sampled : run_whole)(subject, test, plan, backends);
}

int64_t runs_for_rare_fault(const Subject& subject, const Case& test) {
  if (test.is_sampled) return 1;
  // Guard bands take memory too.
  const double runs = 0x1p25 / (formula_steps(subject.op(), test.sizes) + 0x1p14);
  return std::max(kRunsToShowRaces, static_cast<int64_t>(runs));
}

}  // namespace assay
