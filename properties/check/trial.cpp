#include "properties/check/trial.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/base/error.h"
#include "core/ptx/syntax.h"
#include "properties/cases/sample.h"
#include "properties/check/nan_habit.h"

namespace assay {
namespace {

/// The executions of a task on each device in turn, until one has a finding. Where a device could
/// not run it, the outcome has the obstacle and the execution is missing.
struct Runs {
  std::vector<Outcome> outcomes;
  std::map<size_t, Execution> executions;

  Runs(const Devices& devices, const Task& task) {
    for (Device* device : devices) {
      Outcome& outcome = outcomes.emplace_back();
      try {
        Execution execution = device->execute(task);
        if (execution.finding) {
          outcome = Outcome::failed(std::move(*execution.finding));
          break;
        }
        // An outcome that is undecided can only get worse.
        outcome = execution.shortfall.empty() ? Outcome::of_nothing()
                                              : Outcome{.shortfall = execution.shortfall};
        outcome.is_unsupported = execution.is_unsupported;
        outcome.is_sample =
            execution.is_block_sample || (task.windows && execution.shortfall.empty());
        outcome.evidence.seconds = execution.seconds;
        outcome.evidence.steps =
            device->is_simulated() ? static_cast<double>(execution.steps) : steps_on_hardware(task);
        if (!execution.shortfall.empty() && execution.results.empty()) continue;
        executions.emplace(outcomes.size() - 1, std::move(execution));
      } catch (const Unavailable& error) {
        outcome.obstacle = error.what();
        outcome.is_unsupported = dynamic_cast<const ptx::Unsupported*>(&error) != nullptr;
      }
    }
  }

  /// Moving the buffers takes most of the time.
  static double steps_on_hardware(const Task& task) {
    constexpr double kBytesPerStep = 128;
    double bytes = 0;
    for (const BufferDesc& buffer : task.buffers) bytes += static_cast<double>(buffer.bytes());
    return bytes * static_cast<double>(std::min(task.runs, kRunsWithEachGarbage)) / kBytesPerStep;
  }
};

/// Puts the oracle's own result wherever a sample of blocks has left none. Gives whether the sample
/// has left any element.
bool fill_gaps(HostTensor& result, const HostTensor& truth) {
  const Scalar unknown = poison(result.dtype());
  int64_t gaps = 0;
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    if (result.at(i) != unknown) continue;
    result.put(i, truth.at(i));
    ++gaps;
  }
  return gaps < result.size() || result.size() == 0;
}

Outcome unjudged(std::set<std::string> results, const char* why) {
  std::string shortfall = fmt::format(fmt::runtime(why), fmt::join(results, " and "));
  return {.shortfall = std::move(shortfall), .undecided_results = std::move(results)};
}

constexpr const char* kNotSampled = "its sample of blocks wrote none of {} that could be judged";

std::vector<Outcome> run_whole(const Subject& subject, const Case& test, Task& task,
                               const KernelContract& contract, const Devices& devices) {
  const Reference& reference = subject.reference();
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  task.contents = call.buffers;
  Runs runs(devices, task);
  if (runs.executions.empty()) return runs.outcomes;
  runs.outcomes.front().evidence.steps += reference.oracle_steps(test.sizes);

  std::vector<std::vector<HostTensor>> results;
  for (auto& [owner, execution] : runs.executions) {
    if (execution.is_block_sample) {
      const std::vector<HostTensor> truths = reference.true_results(call, contract);
      size_t i = 0;
      for (const BufferDesc& buffer : task.buffers) {
        if (!is_result(buffer.role)) continue;
        if (!fill_gaps(execution.results[i], truths[i]))
          runs.outcomes[owner].merge(unjudged({buffer.name}, kNotSampled));
        ++i;
      }
    }
    results.push_back(std::move(execution.results));
    for (Deviation& deviation : execution.deviations)
      results.push_back(std::move(deviation.results));
  }
  KernelContract known = contract;
  known.has_written_all = test.runs > 1 && results.size() == 1 &&
                          !devices[runs.executions.begin()->first]->is_simulated();
  std::vector<Outcome> judged = reference.judge(call, known, results);
  auto next = judged.begin();
  for (const auto& [owner, execution] : runs.executions) {
    Outcome& outcome = runs.outcomes[owner];
    const auto first = std::exchange(next, next + 1 + std::ssize(execution.deviations));
    outcome.merge(merge_runs(execution, {first, next}));
    if (devices[owner]->is_simulated()) continue;
    outcome.evidence.repeated = test.runs > 1 ? 1 : 0;
    outcome.evidence.unrepeatable = execution.deviations.empty() ? 0 : 1;
  }
  return runs.outcomes;
}

/// Judges each window by itself. A result is decided if any of its windows is.
Outcome judge_windows(const Sample& sample, const Task& task, Execution& execution,
                      const Contract& contract) {
  Outcome all = Outcome::of_nothing();
  std::set<std::string> unseen;
  std::set<std::string> vacuous;
  std::set<std::string> decided;
  for (size_t i = 0; i < execution.windows.size() && !all.finding; ++i) {
    const std::string& name = task.buffers[execution.windows[i].buffer].name;
    unseen.insert(name);
    const std::optional<Sample::Problem> problem =
        sample.problem_for(execution.windows[i], execution.sources);
    if (!problem) continue;
    const auto& [reference, call] = *problem;
    std::vector<HostTensor> result{std::move(execution.results[i])};
    const auto is_known = [&](int64_t at) { return result[0].at(at) != poison(result[0].dtype()); };
    if (execution.is_block_sample) {
      if (std::ranges::none_of(std::views::iota(int64_t{0}, result[0].size()), is_known)) continue;
      fill_gaps(result[0], reference->true_results(call, contract).front());
    }
    Outcome part = reference->judge(call, {contract}, {&result, 1}).front();
    all.evidence.steps += reference->oracle_steps(call.sizes);
    if (part.finding)
      part.finding->message +=
          fmt::format(", counting from {}{}", name, execution.windows[i].window.first);
    (part.verdict == Verdict::undecided ? vacuous : decided).insert(name);
    if (part.verdict != Verdict::undecided) all.merge(merge_runs(execution, {&part, 1}));
  }
  for (const std::string& name : unseen) {
    if (decided.contains(name)) continue;
    all.merge(vacuous.contains(name) ? Outcome{.undecided_results = {name}}
                                     : unjudged({name}, kNotSampled));
  }
  if (!sample.unjudged().empty())
    all.merge(unjudged(sample.unjudged(), "no part of {} is small enough to judge"));
  return all;
}

std::vector<Outcome> run_sampled(const Subject& subject, const Case& test, Task& task,
                                 const KernelContract& contract, const Devices& devices) {
  const Sample sample(subject, test);
  task.contents = sample.tiles();
  task.windows = sample.windows();
  task.sources = sample.sources();
  Runs runs(devices, task);
  for (auto& [owner, execution] : runs.executions)
    runs.outcomes[owner].merge(judge_windows(sample, task, execution, contract));
  return runs.outcomes;
}

/// For a case whose results treat NaN otherwise than the kernel does elsewhere.
Outcome hold_to(const NanHabit& habit, const Subject& subject, const Case& test, Device& device) {
  Contract contract = subject.contract(test);
  contract.nan = habit.rule;
  Outcome outcome = run_trial(subject, test, {&device}, {.contract = contract}).front();
  if (outcome.finding) {
    outcome.finding->message +=
        fmt::format("; its max and min {} NaN at {}, so they must always do so",
                    kNanRuleNames[habit.rule], format_sizes(subject.op().sizes, habit.sizes));
  }
  return outcome;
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

bool can_run(std::string_view device, const Subject& subject) {
  if (device == "sim") return subject.usage().can_be_simulated;
  return !subject.usage().only_on || device == home_of(subject);
}

std::variant<Recording, Finding> rehearse(const Subject& subject, const Case& test) {
  try {
    if (auto problem = subject.find_inconsistency(test))
      return Finding{FindingKind::metadata, *problem};
    return record(task_for(subject, test));
  } catch (const Error& error) {
    return finding_from(error);
  }
}

std::vector<Outcome> run_trial(const Subject& subject, const Case& test, const Devices& devices,
                               const TrialOptions& options) {
  const std::variant<Recording, Finding> rehearsed = rehearse(subject, test);
  if (const auto* finding = std::get_if<Finding>(&rehearsed)) return {Outcome::failed(*finding)};
  if (devices.empty()) return {};
  Task task = task_for(subject, test);
  task.time_limit *= options.patience;
  const KernelContract contract =
      options.contract ? KernelContract{*options.contract} : subject.contract(test);
  std::vector<Outcome> outcomes =
      (test.is_sampled ? run_sampled : run_whole)(subject, test, task, contract, devices);
  for (size_t i = 0; i < outcomes.size() && !options.contract; ++i) {
    const Evidence& seen = outcomes[i].evidence;
    if (outcomes[i].finding || (!seen.ignores_nan && !seen.propagates_nan)) continue;
    const std::optional<NanHabit> habit = find_nan_habit(subject, test.knobs, {devices[i]});
    if (habit && (habit->rule == NanRule::ignore ? seen.propagates_nan : seen.ignores_nan))
      outcomes[i] = hold_to(*habit, subject, test, *devices[i]);
  }
  return outcomes;
}

int64_t runs_for_rare_fault(const Subject& subject, const Case& test) {
  if (test.is_sampled) return 1;
  // Guard bands take memory too.
  const double runs = 0x1p25 / (subject.reference().formula_steps(test.sizes) + 0x1p14);
  return std::max(kRunsToShowRaces, static_cast<int64_t>(runs));
}

}  // namespace assay
