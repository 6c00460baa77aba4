#pragma once

#include <deque>
#include <mutex>
#include <variant>

#include "app/campaign/agenda.h"
#include "app/campaign/job.h"
#include "app/campaign/scoreboard.h"

namespace assay::campaign {

/// What the jobs of a campaign share: the work that is left, and the results.
class Crew {
 public:
  /// `targets` are the sources', in the agenda's order. No case starts once `is_over` says so.
  Crew(std::vector<std::string> targets, std::deque<FindingRecord> replays, Agenda agenda,
       Scoreboard scoreboard, std::function<bool()> is_over)
      : targets_(std::move(targets)),
        replays_(std::move(replays)),
        agenda_(std::move(agenda)),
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
  std::optional<Agenda::Batch> next_batch();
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
  Agenda agenda_;
  Scoreboard scoreboard_;
  std::function<bool()> is_over_;
  std::map<size_t, int> hangs_;
};

}  // namespace assay::campaign
