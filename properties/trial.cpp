#include "properties/trial.h"

#include <fmt/ranges.h>

#include <utility>

#include "core/base/error.h"
#include "core/ptx/syntax.h"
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
        outcome.is_unsupported = execution.is_unsupported;
        outcome.evidence.seconds = execution.seconds;
        if (!execution.shortfall.empty() && execution.results.empty()) continue;
        executions.emplace(outcomes.size() - 1, std::move(execution));
      } catch (const Unavailable& error) {
        outcome.obstacle = error.what();
        outcome.is_unsupported = dynamic_cast<const ptx::Unsupported*>(&error) != nullptr;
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
    const auto first = std::exchange(next, next + 1 + std::ssize(execution.deviations));
    outcome.merge(merge_runs(execution, {first, next}));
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
      outcome.merge(merge_runs(execution, {&part, 1}));
    }
  }
  return runs.outcomes;
}

}  // namespace

Outcome merge_runs(const Execution& execution, std::span<Outcome> runs) {
  const bool has_right_one = std::ranges::count(runs, Verdict::pass, &Outcome::verdict) > 0;
  Outcome merged = Outcome::of_nothing();
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].finding && i > 0)
      runs[i].finding->message += ", " + execution.deviations[i - 1].circumstance;
    merged.merge(std::move(runs[i]));
  }
  // A wrong result is the doing of racing writes if another order of them gave a right one, or if
  // their values were far apart and are not known to leave the results alone.
  const std::optional<WriteRace>& race = execution.write_race;
  const bool may_vary = !execution.deviations.empty() || !execution.shortfall.empty();
  if (merged.finding && race && (has_right_one || (race->is_gross && may_vary))) {
    merged.finding->kind = FindingKind::race;
    merged.finding->message =
        fmt::format("{}; their values differ, and so {}", race->message, merged.finding->message);
  }
  return merged;
}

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
