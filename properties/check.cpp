#include "properties/check.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "core/base/integer.h"
#include "core/base/parallel.h"
#include "properties/pace.h"
#include "properties/timeout.h"
#include "properties/traits.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

CheckResult empty_result(size_t backends) {
  return {.tallies = std::vector<Tally>(backends),
          .coverage = std::vector<Coverage>(backends),
          .evidence = std::vector<Evidence>(backends)};
}

/// On each back end that it reached, a case is as good as the worst of its trials.
void run_case(const std::vector<Trial>& trials, int64_t index, const Backends& backends,
              const CheckOptions& options, CheckResult& result) {
  std::vector<Outcome> merged(backends.size(), Outcome::of_nothing());
  for (const auto& [subject, test] : trials) {
    std::vector<Outcome> outcomes = run_reviewed_trial(*subject, test, backends);
    merged.resize(outcomes.size());
    for (size_t i = 0; i < outcomes.size(); ++i) {
      merged[i].merge(outcomes[i]);
      if (outcomes[i].finding && !result.failure) {
        result.failure = {
            std::string(backends[i]->name()), *outcomes[i].finding, subject, test, index, test,
            outcomes[i].finding->map};
      }
    }
    if (result.failure) break;
  }
  result.is_unsupported = std::ranges::all_of(merged, &Outcome::is_unsupported);
  const std::set<Cell> cells = trials.front().subject->cells(trials.front().test);
  const int64_t elements = largest_buffer(trials.front().subject->op(), trials.front().test.sizes);
  for (size_t i = 0; i < merged.size(); ++i) {
    result.tallies[i].add(merged[i]);
    result.tallies[i].elements += elements;
    if (!merged[i].obstacle.empty()) result.obstacle = merged[i].obstacle;
    if (!merged[i].shortfall.empty()) result.shortfall = merged[i].shortfall;
    if (!merged[i].vacuous_result.empty()) result.vacuous_result = merged[i].vacuous_result;
    if (merged[i].verdict != Verdict::pass) continue;
    result.evidence[i] += merged[i].evidence;
    for (const Cell& cell : cells) ++result.coverage[i][cell];
  }
  if (!options.counts_traits ||
      std::ranges::count(merged, Verdict::undecided, &Outcome::verdict) == std::ssize(merged))
    return;
  for (const auto& [subject, test] : trials) add_traits(result.traits, traits_of(*subject, test));
}

struct BatchResult {
  CheckResult result;
  double first_case_seconds = 0;
  double seconds = 0;
};

/// Waiting for every case that hangs would take too long, so that ends a check even if it is known.
void set_aside_if_known(CheckResult& result, const CheckOptions& options) {
  std::optional<Failure>& failure = result.failure;
  if (!failure || !options.is_known || failure->finding.kind == FindingKind::timeout ||
      !options.is_known(*failure))
    return;
  if (!result.known_failure) result.known_failure.swap(failure);
  failure.reset();
}

bool must_stop(const CheckResult& result) { return result.failure || result.is_unsupported; }

/// Runs a batch's cases in order, until one ends the check.
BatchResult run_batch(const CaseSource& source, int64_t batch, const Backends& backends,
                      const CheckOptions& options, const std::function<bool()>& is_needless) {
  // Sharing out the parts of a smaller case costs more than it gains.
  constexpr int64_t kMostOnOneThread = int64_t{1} << 17;
  const Clock::time_point start = Clock::now();
  BatchResult done{empty_result(backends.size())};
  const int64_t first = batch * kCasesPerBatch;
  const auto fewer = options.fewer_cases.find(source.target());
  const int64_t cases = fewer == options.fewer_cases.end() ? options.cases : fewer->second;
  const int64_t end = first + std::min(kCasesPerBatch, cases - first);
  for (int64_t index = first; index < end && !must_stop(done.result) && !is_needless(); ++index) {
    const std::vector<Trial> trials = source.draw(options.sampling, index);
    if (trials.empty()) break;
    const auto run = [&] { run_case(trials, index, backends, options, done.result); };
    const auto& [subject, test] = trials.front();
    !subject->op().is_program() && formula_steps(subject->op(), test.sizes) <= kMostOnOneThread
        ? on_this_thread(run)
        : run();
    set_aside_if_known(done.result, options);
    done.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (index == first) done.first_case_seconds = done.seconds;
  }
  return done;
}

/// One source's batches, by their turns. They finish in any order and are counted in that one.
class Ledger {
 public:
  explicit Ledger(size_t backends) : total_(empty_result(backends)) {}

  /// Needs no lock.
  bool needs(int64_t turn) const { return turn < last_; }
  CheckResult& total() { return total_; }

  void record(int64_t turn, CheckResult result) {
    if (is_last(result)) last_ = std::min<int64_t>(last_, turn);
    waiting_.emplace(turn, std::move(result));
    while (!is_closed_ && waiting_.contains(next_)) {
      CheckResult ready = std::move(waiting_.extract(next_++).mapped());
      is_closed_ = is_last(ready);
      for (size_t i = 0; i < ready.tallies.size(); ++i) {
        total_.tallies[i] += ready.tallies[i];
        total_.evidence[i] += ready.evidence[i];
        for (const auto& [cell, cases] : ready.coverage[i]) total_.coverage[i][cell] += cases;
      }
      add_traits(total_.traits, ready.traits);
      total_.revisits += ready.revisits;
      if (total_.obstacle.empty()) total_.obstacle = ready.obstacle;
      if (total_.shortfall.empty()) total_.shortfall = ready.shortfall;
      if (total_.vacuous_result.empty()) total_.vacuous_result = ready.vacuous_result;
      if (!total_.known_failure) total_.known_failure = std::move(ready.known_failure);
      total_.is_unsupported = ready.is_unsupported;
      total_.failure = std::move(ready.failure);
    }
  }

 private:
  static bool is_last(const CheckResult& batch) {
    return must_stop(batch) || batch.tallies.front().total() == 0;
  }

  CheckResult total_;
  std::map<int64_t, CheckResult> waiting_;
  int64_t next_ = 0;
  /// The earliest batch that ends the check, and whether all before it have arrived too.
  std::atomic<int64_t> last_ = std::numeric_limits<int64_t>::max();
  bool is_closed_ = false;
};

/// Hands out batches to threads, a round of all sources at a time, so that a time limit falls on
/// them evenly.
class Dispatcher {
 public:
  Dispatcher(const CaseSources& sources, const Backends& backends, const CheckOptions& options)
      : sources_(sources), backends_(backends), options_(options), paces_(sources.size()) {
    for (size_t i = 0; i < sources.size(); ++i) ledgers_.emplace_back(backends.size());
  }

  void work(int64_t most_batches = std::numeric_limits<int64_t>::max()) {
    std::unique_lock lock(mutex_);
    while (const auto task = most_batches-- > 0 ? next_task() : std::nullopt) {
      const auto [source, turn] = *task;
      const bool is_paced = options_.revisits_knobs && sources_[source]->has_knobs();
      const int64_t batch = is_paced ? paces_[source].next_batch() : turn;
      lock.unlock();
      auto [result, first_case_seconds, seconds] = run_or_abandon(source, turn, batch);
      lock.lock();
      done_ += result.tallies.front().total();
      if (batch >= kBatchesInCycle) result.revisits = result.tallies.front().total();
      paces_[source].record(batch, first_case_seconds, seconds);
      ledgers_[source].record(turn, std::move(result));
      if (options_.on_progress) options_.on_progress(done_);
    }
  }

  std::vector<CheckResult> results() && {
    std::vector<CheckResult> all;
    for (Ledger& ledger : ledgers_) all.push_back(std::move(ledger.total()));
    return all;
  }

 private:
  BatchResult run_or_abandon(size_t source, int64_t turn, int64_t batch) {
    const auto is_needless = [&] { return is_late() || !ledgers_[source].needs(turn); };
    try {
      return run_batch(*sources_[source], batch, backends_, options_, is_needless);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      is_abandoned_ = true;
      throw;
    }
  }

  bool is_late() const {
    return options_.time_limit && Clock::now() - start_ > *options_.time_limit;
  }

  std::optional<std::pair<size_t, int64_t>> next_task() {
    if (is_abandoned_ || is_late()) return std::nullopt;
    for (size_t skipped = 0; skipped < ledgers_.size(); ++skipped) {
      const size_t source = ticket_ % ledgers_.size();
      const auto turn = static_cast<int64_t>(ticket_++ / ledgers_.size());
      if (turn >= ceil_div(options_.cases, kCasesPerBatch)) break;
      if (ledgers_[source].needs(turn)) return std::pair{source, turn};
    }
    return std::nullopt;
  }

  const CaseSources& sources_;
  const Backends& backends_;
  const CheckOptions& options_;
  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::deque<Ledger> ledgers_;
  std::vector<Pace> paces_;
  size_t ticket_ = 0;
  int64_t done_ = 0;
  bool is_abandoned_ = false;
};

/// Shrinks one failure, within the time that it is given.
class FailureShrinker {
 public:
  FailureShrinker(Failure& failure, const Backends& backends, const CheckOptions& options)
      : failure_(failure),
        options_(options),
        reproduce_(failure, backends),
        avoids_known_(options.is_known && !options.is_known(failure)),
        seen_{failure.subject, failure.shrunk},
        sighting_(failure.finding) {}

  void run(const CaseSource& source) {
    repeat_if_intermittent();
    seen_.test = failure_.shrunk;
    Trial shrunk = shrink_while_there_is_time(source);
    std::optional<Finding> finding = sighting_;
    const bool is_last_seen = shrunk.subject == seen_.subject && shrunk.test == seen_.test;
    if (!is_last_seen || (sighting_.kind == FindingKind::timeout && shrunk.test != failure_.shrunk))
      finding = reproduce_.outcome(shrunk, false).finding;
    if (!finding) return;
    failure_.finding = std::move(*finding);
    failure_.subject = shrunk.subject;
    failure_.shrunk = std::move(shrunk.test);
    // Shrinking ends where a race only just shows.
    repeat_if_intermittent();
  }

 private:
  struct OutOfTime : std::exception {};

  bool is_late() const {
    return options_.shrink_limit && Clock::now() - start_ > *options_.shrink_limit;
  }

  Trial shrink_while_there_is_time(const CaseSource& source) {
    try {
      return source.shrink(Trial(seen_), options_.sampling.pins,
                           [this](const Trial& trial) { return still_fails(trial); });
    } catch (const OutOfTime&) {
      return seen_;
    }
  }

  bool still_fails(const Trial& trial) {
    if (is_late()) throw OutOfTime();
    const std::optional<Finding> finding = reproduce_.outcome(trial, true).finding;
    // Racy cases must fail twice running, or they shrink to one that hardly ever does.
    if (!finding ||
        (trial.test.runs > kRunsWithEachGarbage && !reproduce_.outcome(trial, true).finding))
      return false;
    if (avoids_known_ && options_.is_known({failure_.backend, *finding, trial.subject, trial.test,
                                            failure_.case_index, trial.test}))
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
    const bool is_unscreened = failure_.subject->is_outside() || failure_.original.runs > 1;
    if (!is_unscreened || failure_.backend == "sim" ||
        (kind != FindingKind::mismatch && kind != FindingKind::unwritten_output))
      return;
    Trial plain{failure_.subject, failure_.shrunk};
    plain.test.runs = std::min(plain.test.runs, kRunsWithEachGarbage);
    const bool is_small = largest_buffer(plain.subject->op(), plain.test.sizes) <= kSmall;
    for (int i = 0; i < kTries && !failure_.is_intermittent && (is_small || !is_late()); ++i)
      failure_.is_intermittent = !reproduce_.outcome(plain, true).finding;
    if (!failure_.is_intermittent) return;
    for (Case* test : {&failure_.shrunk, &failure_.original})
      test->runs = runs_for_rare_fault(*failure_.subject, *test);
  }

  Failure& failure_;
  const CheckOptions& options_;
  Reproducer reproduce_;
  bool avoids_known_;
  Clock::time_point start_ = Clock::now();
  /// The latest case that failed, and how. It may not show again.
  Trial seen_;
  Finding sighting_;
};

}  // namespace

CheckResult check_case(const CaseSource& source, int64_t index, const Backends& backends,
                       const CheckOptions& options) {
  CheckResult result = empty_result(backends.size());
  const std::vector<Trial> trials = source.draw(options.sampling, index);
  if (!trials.empty()) run_case(trials, index, backends, options, result);
  return result;
}

void shrink_failure(const CaseSource& source, Failure& failure, const Backends& backends,
                    const CheckOptions& options) {
  FailureShrinker(failure, backends, options).run(source);
}

Backends backends_behind(const Failure& failure, const Backends& backends) {
  Backends some{backends.front()};
  for (Backend* backend : std::span(backends).subspan(1)) {
    if (backend->name() == failure.backend) some.push_back(backend);
  }
  return some;
}

Reproducer::Reproducer(const Failure& failure, const Backends& backends)
    : kind_(failure.finding.kind), backends_(backends_behind(failure, backends)) {}

Outcome Reproducer::outcome(const Trial& trial, bool is_hasty) const {
  const double patience = is_hasty && kind_ == FindingKind::timeout ? 0.1 : 1;
  std::vector<Outcome> outcomes = run_trial(*trial.subject, trial.test, backends_, patience);
  const std::optional<Finding>& finding = outcomes.back().finding;
  if (outcomes.size() < backends_.size() || (finding && finding->kind != kind_)) return {};
  return std::move(outcomes.back());
}

std::vector<CheckResult> check(const CaseSources& sources, const Backends& backends,
                               const CheckOptions& options) {
  Dispatcher dispatcher(sources, backends, options);
  if (options.starts_alone) dispatcher.work(1);
  parallel_ranges(thread_count(), 1,
                  [&](int64_t /*first*/, int64_t /*end*/) { dispatcher.work(); });
  std::vector<CheckResult> results = std::move(dispatcher).results();
  parallel_ranges(std::ssize(results), 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      for (std::optional<Failure>* failure : {&results[i].known_failure, &results[i].failure}) {
        if (*failure) shrink_failure(*sources[i], **failure, backends, options);
      }
    }
  });
  return results;
}

}  // namespace assay
