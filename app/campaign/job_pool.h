#pragma once

#include <deque>
#include <mutex>
#include <variant>

#include "app/campaign/job.h"
#include "app/campaign/scheduler.h"
#include "app/campaign/scoreboard.h"

namespace assay::campaign {

/// What the jobs of a campaign share: the work that is left, and the results.
class JobPool {
 public:
  /// `targets` are the sources', in the scheduler's order. No case starts once `is_over` says so.
  JobPool(std::vector<std::string> targets, std::deque<FindingRecord> replays, Scheduler scheduler,
          Scoreboard scoreboard, std::function<bool()> is_over)
      : targets_(std::move(targets)),
        replays_(std::move(replays)),
        scheduler_(std::move(scheduler)),
        scoreboard_(std::move(scoreboard)),
        is_over_(std::move(is_over)) {}

  /// Feeds the job saved cases, and then new ones, until there are no more. Each job has a thread
  /// of its own in here. Throws what Job::greeting does, and Job::Abandoned.
  void keep_busy(Job& job);

  /// Calls use(scoreboard), while nothing else does.
  template <class Use>
  auto with_scoreboard(const Use& use) {
    const std::scoped_lock lock(mutex_);
    return use(scoreboard_);
  }
  size_t replays_left();

 private:
  std::optional<FindingRecord> next_replay();
  std::optional<Scheduler::Batch> next_batch();
  void replay(Job& job, const FindingRecord& old);
  /// False if the source should get no more cases.
  bool check(Job& job, Task task);
  /// The answer, or else the loss if a second job met one too.
  std::variant<Answer, Finding> ask_twice(Job& job, const Task& task);
  void pursue(Job& job, const Task& task, FindingRecord unshrunk);
  bool has_hung_too_often(size_t source);

  std::mutex mutex_;
  std::vector<std::string> targets_;
  std::deque<FindingRecord> replays_;
  Scheduler scheduler_;
  Scoreboard scoreboard_;
  std::function<bool()> is_over_;
  std::map<size_t, int> hangs_;
};

}  // namespace assay::campaign
