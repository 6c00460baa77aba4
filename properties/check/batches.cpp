#include "properties/check/batches.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "properties/check/pace.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

bool must_stop(const CaseResults& results) { return results.failure || results.is_unsupported; }

int64_t batches_of(const Assignment& assignment) {
  return assignment.cases / assignment.batch_size +
         (assignment.cases % assignment.batch_size != 0 ? 1 : 0);
}

/// Waiting for every case that hangs would take too long, so that ends a check even if it is known.
void set_aside_if_known(CaseResults& results, const IsKnown& is_known) {
  std::optional<Failure>& failure = results.failure;
  if (failure && is_known && failure->finding.kind != FindingKind::timeout && is_known(*failure))
    results.known_failure = std::exchange(failure, std::nullopt);
}

/// One assignment's batches. They finish in any order, and are counted in the order of their turns.
class Ledger {
 public:
  explicit Ledger(size_t devices) : total_(devices) {}

  /// Whether the batch with this turn could still count. It needs no lock.
  bool needs(int64_t turn) const { return turn < last_; }
  CaseResults& total() { return total_; }

  void record(int64_t turn, CaseResults results) {
    if (is_last(results)) last_ = std::min<int64_t>(last_, turn);
    waiting_.emplace(turn, std::move(results));
    while (!is_closed_ && waiting_.contains(next_)) {
      CaseResults ready = std::move(waiting_.extract(next_++).mapped());
      is_closed_ = is_last(ready);
      total_.add(std::move(ready));
    }
  }

 private:
  static bool is_last(const CaseResults& batch) { return must_stop(batch) || batch.cases == 0; }

  CaseResults total_;
  std::map<int64_t, CaseResults> waiting_;
  int64_t next_ = 0;
  /// The earliest batch that ends the assignment, and whether all before it have arrived too.
  std::atomic<int64_t> last_ = std::numeric_limits<int64_t>::max();
  bool is_closed_ = false;
};

/// Hands out batches to threads, one of each assignment in turn, so that a time limit falls on the
/// assignments evenly. An assignment with a limit on its steps goes a round at a time. Its work is
/// looked at only between rounds, when all its batches have ended, so no case runs and is then left
/// uncounted.
class Dispatcher {
 public:
  Dispatcher(const std::vector<Assignment>& assignments, const Devices& devices,
             const CaseOptions& options, const Pacing& pacing)
      : devices_(devices), options_(options), pacing_(pacing) {
    for (const Assignment& assignment : assignments)
      accounts_.emplace_back(assignment, devices.size());
  }

  std::vector<CaseResults> run() && {
    // A kernel that often hangs on hardware is then waited for once, and not once by each thread.
    for (Account& account : accounts_) {
      const auto subject = account.assignment.source->subject();
      if (subject && subject->usage().needs_isolation && account.assignment.batch_size > 1 &&
          !devices_[account.assignment.devices.back()]->is_simulated())
        account.allowed = 1;
    }
    work();
    const int threads = std::ranges::any_of(accounts_, &Account::is_tied) ? 1 : thread_count();
    while (begin_round())
      parallel_ranges(threads, 1, [&](int64_t /*first*/, int64_t /*end*/) { work(); });
    std::vector<CaseResults> all;
    for (Account& account : accounts_) all.push_back(std::move(account.ledger.total()));
    return all;
  }

 private:
  struct Account {
    Account(const Assignment& own, size_t devices) : assignment(own), ledger(devices) {}

    const Assignment& assignment;
    Ledger ledger;
    Pace pace;
    /// The turns that have been handed out, and those that may be.
    int64_t started = 0;
    int64_t allowed = 0;

    bool is_tied() const {
      const auto subject = assignment.source->subject();
      return subject && subject->usage().is_tied_to_thread;
    }
    bool has_turn() const {
      return started < std::min(allowed, batches_of(assignment)) && ledger.needs(started);
    }
  };

  struct Batch {
    CaseResults results;
    double first_case_seconds = 0;
    double seconds = 0;
  };

  bool is_late() const { return pacing_.time_limit && Clock::now() - start_ > *pacing_.time_limit; }

  /// Gives whether any assignment has work left.
  bool begin_round() {
    for (Account& account : accounts_) {
      const Assignment& assignment = account.assignment;
      if (account.ledger.total().steps() >= assignment.most_steps) continue;
      account.allowed = std::isinf(assignment.most_steps)
                            ? INT64_MAX
                            : round_up(account.started + 1, assignment.batches_per_round);
    }
    return !is_late() && std::ranges::any_of(accounts_, &Account::has_turn);
  }

  Account* next_account() {
    for (size_t skipped = 0; skipped < accounts_.size() && !is_abandoned_ && !is_late();
         ++skipped) {
      Account& account = accounts_[ticket_++ % accounts_.size()];
      if (account.has_turn()) return &account;
    }
    return nullptr;
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (Account* account = next_account()) {
      const int64_t turn = account->started++;
      const auto subject = account->assignment.source->subject();
      // Every setting that somebody has stated is to be tried, so those come in order.
      const bool is_paced = pacing_.revisits_knobs && subject && !subject->knobs().empty() &&
                            !subject->domain().is_stated();
      const int64_t batch = is_paced ? account->pace.next_batch() : turn;
      lock.unlock();
      auto [results, first_case_seconds, seconds] = run_or_abandon(*account, turn, batch);
      lock.lock();
      done_ += results.cases;
      if (batch >= kBatchesInCycle) results.revisits = results.cases;
      account->pace.record(batch, first_case_seconds, seconds);
      account->ledger.record(turn, std::move(results));
      if (pacing_.on_progress) pacing_.on_progress(done_);
    }
  }

  Batch run_or_abandon(const Account& account, int64_t turn, int64_t batch) {
    try {
      return run_batch(account, turn, batch);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      is_abandoned_ = true;
      throw;
    }
  }

  /// Runs a batch's cases in order, until one ends the assignment or the batch has had its share of
  /// steps.
  Batch run_batch(const Account& account, int64_t turn, int64_t batch) const {
    constexpr int64_t kFewestCases = 3;
    const Assignment& assignment = account.assignment;
    const double share =
        assignment.most_steps /
        static_cast<double>(std::min(batches_of(assignment), 2 * assignment.batches_per_round));
    const Clock::time_point start = Clock::now();
    const int64_t first = batch * assignment.batch_size;
    const int64_t end = first + std::min(assignment.batch_size, assignment.cases - first);
    Batch done{CaseResults(devices_.size())};
    for (int64_t index = first; index < end && !is_late() && account.ledger.needs(turn); ++index) {
      CaseResults one = run_case(assignment, index, devices_, options_);
      if (one.cases == 0) break;
      set_aside_if_known(one, options_.is_known);
      done.results.add(std::move(one));
      done.seconds = std::chrono::duration<double>(Clock::now() - start).count();
      if (index == first) done.first_case_seconds = done.seconds;
      if (must_stop(done.results) ||
          (done.results.cases >= kFewestCases && done.results.steps() > share))
        break;
    }
    return done;
  }

  const Devices& devices_;
  const CaseOptions& options_;
  const Pacing& pacing_;
  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::deque<Account> accounts_;
  size_t ticket_ = 0;
  int64_t done_ = 0;
  bool is_abandoned_ = false;
};

}  // namespace

std::vector<CaseResults> run_assignments(const std::vector<Assignment>& assignments,
                                         const Devices& devices, const CaseOptions& options,
                                         const Pacing& pacing) {
  return Dispatcher(assignments, devices, options, pacing).run();
}

}  // namespace assay
