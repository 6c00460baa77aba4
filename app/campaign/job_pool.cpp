#include "app/campaign/job_pool.h"

#include <fmt/format.h>

#include "core/base/target_prefix.h"
#include "core/base/util/hash.h"
#include "properties/check/identity.h"

namespace assay::campaign {
namespace {

/// A case that ended its job counts against the first back end.
const Answer kLostCase{.tallies = {{.failed = 1}}};

}  // namespace

void JobPool::keep_busy(Job& job) {
  using Clock = std::chrono::steady_clock;
  while (const std::optional<FindingRecord> old = next_replay()) replay(job, *old);
  while (const std::optional<Scheduler::Batch> batch = next_batch()) {
    job.renew_if_old();
    job.greeting();
    const Clock::time_point start = Clock::now();
    bool has_more = true;
    for (int64_t index = batch->first; index < batch->end && has_more && !is_over_(); ++index)
      has_more = check(job, {Task::check, batch->source, index});
    const std::scoped_lock lock(mutex_);
    scheduler_.finish(*batch, std::chrono::duration<double>(Clock::now() - start).count());
    if (!has_more) scheduler_.retire(batch->source);
  }
}

size_t JobPool::replays_left() {
  const std::scoped_lock lock(mutex_);
  return replays_.size();
}

std::optional<FindingRecord> JobPool::next_replay() {
  const std::scoped_lock lock(mutex_);
  if (replays_.empty() || is_over_()) return std::nullopt;
  FindingRecord old = std::move(replays_.front());
  replays_.pop_front();
  return old;
}

std::optional<Scheduler::Batch> JobPool::next_batch() {
  const std::scoped_lock lock(mutex_);
  return is_over_() ? std::nullopt : scheduler_.next();
}

std::variant<Answer, Finding> JobPool::ask_twice(Job& job, const Task& task) {
  std::string first_loss;
  try {
    return job.ask(task);
  } catch (const Job::Lost& lost) {
    first_loss = lost.finding.message;
  }
  try {
    Answer answer = job.ask(task);
    with_scoreboard([&](Scoreboard& board) {
      board.add_note(first_loss + ", but its case then ran in a fresh one");
    });
    return answer;
  } catch (const Job::Lost& lost) {
    return lost.finding;
  }
}

void JobPool::replay(Job& job, const FindingRecord& old) {
  const auto result = ask_twice(job, {.kind = Task::replay, .finding = pack_finding(old)});
  const std::scoped_lock lock(mutex_);
  if (const auto* answer = std::get_if<Answer>(&result)) {
    std::string target = old.target;
    for (const std::string& packed : answer->findings) {
      FindingRecord record = unpack_finding(packed);
      target = record.target;
      scoreboard_.add_finding(std::move(record));
    }
    scoreboard_.count(target, *answer);
    return;
  }
  FindingRecord record{old.target.empty() ? "a saved case" : old.target, std::string(kHarness),
                       std::get<Finding>(result), old.details};
  record.saved = old.saved;
  record.id = old.backend == kHarness ? old.id : digest(old.saved.json).substr(0, 8);
  scoreboard_.count(record.target, kLostCase);
  scoreboard_.add_finding(std::move(record));
}

bool JobPool::check(Job& job, Task task) {
  const std::string& target = targets_[task.source];
  const auto result = ask_twice(job, task);
  const auto* answer = std::get_if<Answer>(&result);
  with_scoreboard([&](Scoreboard& board) { board.count(target, answer ? *answer : kLostCase); });
  if (answer != nullptr && answer->findings.empty())
    return !answer->tallies.empty() && !answer->is_unsupported;

  FindingRecord found;
  if (answer) {
    found = unpack_finding(answer->findings.front());
    task.kind = Task::shrink;
  } else {
    found = {target,
             std::string(kHarness),
             std::get<Finding>(result),
             {fmt::format("case {}, not saved", task.index)}};
    found.id = digest(target + symptom_of(found.finding)).substr(0, 8);
    task.kind = Task::explain_loss;
    task.finding = pack_finding(found);
  }
  const bool is_hang = found.finding.kind == FindingKind::timeout;
  pursue(job, task, std::move(found));
  return !is_hang || !has_hung_too_often(task.source);
}

void JobPool::pursue(Job& job, const Task& task, FindingRecord unshrunk) {
  const std::optional<Scoreboard::Lead> lead =
      with_scoreboard([&](Scoreboard& board) { return board.add_failure(std::move(unshrunk)); });
  if (!lead) return;
  try {
    for (const std::string& packed : job.ask(task).findings)
      with_scoreboard([&](Scoreboard& board) { board.add_shrunk(*lead, unpack_finding(packed)); });
  } catch (const Job::Lost& lost) {
    with_scoreboard([&](Scoreboard& board) {
      board.add_note(fmt::format("while shrinking a case of {}, {}",
                                 short_target(targets_[task.source]), lost.finding.message));
    });
  }
}

// Each costs as long as thousands of other cases.
bool JobPool::has_hung_too_often(size_t source) {
  constexpr int kMostHangs = 3;
  const std::scoped_lock lock(mutex_);
  if (++hangs_[source] < kMostHangs) return false;
  scoreboard_.add_note(fmt::format("{} got no more cases after {} hangs",
                                   short_target(targets_[source]), kMostHangs));
  return true;
}

}  // namespace assay::campaign
