#include <algorithm>

#include "core/base/util/parallel.h"
#include "properties/cases/special_cases.h"
#include "properties/cases/traits.h"
#include "properties/check/batches.h"
#include "properties/check/timeout.h"
#include "properties/subjects/program/program_subject.h"

namespace assay {
namespace {

/// Sharing out the parts of a smaller case among threads costs more than it gains.
constexpr int64_t kMostOnOneThread = int64_t{1} << 17;
/// Ahead of hardware, the simulator does not screen a directed case of more elements.
constexpr int64_t kMostScreened = int64_t{1} << 18;

bool is_vacuous(const Outcome& outcome) {
  return outcome.verdict == Verdict::undecided && outcome.obstacle.empty() &&
         outcome.shortfall.empty();
}

class CaseRun {
 public:
  CaseRun(const Assignment& assignment, int64_t index, const Devices& devices,
          const CaseOptions& options)
      : assignment_(assignment),
        index_(index),
        options_(options),
        columns_(assignment.devices),
        results_(devices.size()) {
    for (const size_t column : columns_) devices_.push_back(devices[column]);
  }

  CaseResults run(std::vector<Trial> trials) && {
    const Trial& first = trials.front();
    if (first.is_directed && devices_.size() > 1 && devices_.front()->is_simulated() &&
        (first.test.is_sampled ||
         first.subject->largest_buffer(first.test.sizes) > kMostScreened)) {
      devices_.erase(devices_.begin());
      columns_.erase(columns_.begin());
    }
    std::vector<Outcome> outcomes = run_all(trials);
    if (!first.is_directed && assignment_.source->subject()) steer(trials.front(), outcomes);
    count(trials, outcomes);
    return std::move(results_);
  }

 private:
  /// On each device that it reached, a case is as good as the worst of its trials.
  std::vector<Outcome> run_all(std::span<const Trial> trials) {
    std::vector<Outcome> merged(devices_.size(), Outcome::of_nothing());
    for (const Trial& trial : trials) {
      const std::vector<Outcome> outcomes =
          run_reviewed_trial(*trial.subject, trial.test, devices_);
      merged.resize(outcomes.size());
      for (size_t i = 0; i < outcomes.size(); ++i) {
        merged[i].merge(outcomes[i]);
        results_.reach[columns_[i]].note_run(
            trial.test, outcomes[i], options_.keeps_values || trial.subject->domain().is_stated());
        results_.evidence[columns_[i]].steps += outcomes[i].evidence.steps;
        if (outcomes[i].finding && !results_.failure)
          results_.failure = Failure::of(trial, index_, *outcomes[i].finding, devices_, i);
      }
      if (results_.failure) break;
    }
    return merged;
  }

  /// Where the oracle allows almost anything, a plainer case takes this one's place if it can be
  /// decided. Only the oracle has a say in that, so a kernel cannot choose its own cases.
  void steer(Trial& trial, std::vector<Outcome>& outcomes) {
    for (int attempt = 0; !results_.failure && std::ranges::any_of(outcomes, is_vacuous);
         ++attempt) {
      std::optional<Case> test =
          plainer_case(*trial.subject, options_.sampling, trial.test, attempt);
      if (!test) return;
      Trial plainer{trial.subject, std::move(*test)};
      std::vector<Outcome> others = run_all({&plainer, 1});
      if (!results_.failure && std::ranges::any_of(others, is_vacuous)) continue;
      trial = std::move(plainer);
      outcomes = std::move(others);
      for (size_t i = 0; i < outcomes.size(); ++i) ++results_.reach[columns_[i]].steered;
    }
  }

  void count(const std::vector<Trial>& trials, std::vector<Outcome>& outcomes) {
    const auto& [subject, test, is_directed] = trials.front();
    results_.cases = 1;
    results_.is_unsupported = std::ranges::all_of(outcomes, &Outcome::is_unsupported);
    const std::set<Cell> cells = lowered_cells(*subject, test);
    for (size_t i = 0; Outcome & outcome : outcomes) {
      const size_t column = columns_[i++];
      results_.tallies[column].add(outcome);
      results_.tallies[column].elements += subject->largest_buffer(test.sizes);
      if (outcome.verdict != Verdict::undecided)
        results_.most_elements = subject->largest_buffer(test.sizes);
      if (!is_directed) results_.reach[column].count(outcome);
      if (!outcome.obstacle.empty())
        (is_directed ? results_.shortfall : results_.obstacle) = outcome.obstacle;
      if (!outcome.shortfall.empty()) results_.shortfall = outcome.shortfall;
      if (outcome.verdict != Verdict::pass) continue;
      outcome.evidence.steps = 0;
      results_.evidence[column] += outcome.evidence;
      for (const Cell& cell : cells) ++results_.coverage[column][cell];
    }
    if (!options_.counts_traits ||
        std::ranges::count(outcomes, Verdict::undecided, &Outcome::verdict) == std::ssize(outcomes))
      return;
    for (const Trial& trial : trials)
      add_traits(results_.traits, traits_of(*trial.subject, trial.test));
  }

  const Assignment& assignment_;
  int64_t index_;
  const CaseOptions& options_;
  /// The devices that the case runs on, and their indices among the check's.
  Devices devices_;
  std::vector<size_t> columns_;
  CaseResults results_;
};

}  // namespace

double CaseResults::steps() const {
  double sum = 0;
  for (const Evidence& one : evidence) sum += one.steps;
  return sum;
}

void CaseResults::add(CaseResults later) {
  cases += later.cases;
  for (size_t i = 0; i < tallies.size(); ++i) {
    tallies[i] += later.tallies[i];
    reach[i] += later.reach[i];
    evidence[i] += later.evidence[i];
    for (const auto& [cell, count] : later.coverage[i]) coverage[i][cell] += count;
  }
  if (!failure) failure = std::move(later.failure);
  if (!known_failure) known_failure = std::move(later.known_failure);
  is_unsupported = is_unsupported || later.is_unsupported;
  if (obstacle.empty()) obstacle = std::move(later.obstacle);
  if (shortfall.empty()) shortfall = std::move(later.shortfall);
  most_elements = std::max(most_elements, later.most_elements);
  revisits += later.revisits;
  add_traits(traits, later.traits);
}

CaseResults run_case(const Assignment& assignment, int64_t index, const Devices& devices,
                     const CaseOptions& options) {
  std::vector<Trial> trials = assignment.source->draw(options.sampling, index);
  CaseResults results(devices.size());
  if (trials.empty()) return results;
  const bool is_small = trials.front().subject->reference().formula_steps(
                            trials.front().test.sizes) <= kMostOnOneThread;
  const auto run = [&] {
    results = CaseRun(assignment, index, devices, options).run(std::move(trials));
  };
  is_small ? on_this_thread(run) : run();
  return results;
}

}  // namespace assay
