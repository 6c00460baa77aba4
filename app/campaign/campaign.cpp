// Sets a campaign up, starts its jobs, and records what they find as it goes.

#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <utility>

#include "app/campaign/job_pool.h"
#include "app/campaign/stop_signals.h"
#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/results/check_results.h"
#include "app/results/findings.h"
#include "app/results/recheck.h"
#include "app/results/recorder.h"
#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "core/base/util/parallel.h"
#include "core/base/util/text.h"
#include "properties/cases/case_file.h"
#include "reports/phrases.h"

namespace assay {
namespace campaign {
namespace {

/// For a case or a shrink that is under way when the time is up.
constexpr double kGraceSeconds = 60;

class Campaign {
 public:
  explicit Campaign(const Context& context)
      : context_(context),
        options_(context.options),
        recorder_(*context.recorder),
        workload_(Workload::for_campaign(options_, context.known)),
        progress_(context.terminal) {
    DeviceSet::check_names(options_.backends);
    if (options_.time || !options_.cases)
      budget_ = options_.time.value_or(std::chrono::minutes(10)).count();
  }

  Report run() {
    recorder_.history();
    // If the campaign is killed or cannot start, the history shows that it did not finish.
    Report nothing{.command = "fuzz"};
    record(nothing);
    Report report = start_report(hire_jobs());
    std::vector<std::string> targets;
    for (const CheckRecord& check : report.checks) targets.push_back(check.target);
    Scheduler scheduler = make_scheduler(report);
    start_ = std::chrono::steady_clock::now();
    std::deque<FindingRecord> replays = saved_cases(report);
    JobPool pool(std::move(targets), std::move(replays), std::move(scheduler),
                 Scoreboard(std::move(report)),
                 [this] { return is_stopped() || elapsed() >= budget_; });
    std::vector<std::future<void>> threads;
    for (const std::unique_ptr<Job>& job : jobs_)
      threads.push_back(std::async(std::launch::async, [&] { drive(*job, pool); }));
    try {
      for (std::future<void>& thread : threads) {
        while (thread.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
          record_if_due(pool);
        thread.get();
      }
    } catch (...) {
      has_failed_ = true;
      throw;
    }
    return conclude(pool);
  }

 private:
  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  bool is_stopped() const { return StopSignals::is_asked || has_failed_; }

  /// Keeps those that can open all the back ends that any can. Gives their joint greeting.
  Greeting hire_jobs() {
    const bool wants_gpu =
        options_.backends.empty() || std::ranges::count(options_.backends, "cuda") > 0;
    const int gpus = wants_gpu ? count_gpus() : 0;
    const int count = options_.jobs > 0 ? options_.jobs : std::max(thread_count(), gpus);
    std::vector<std::future<Greeting>> starts;
    for (auto& settings : share_gpus(count, gpus, std::getenv("CUDA_VISIBLE_DEVICES"))) {
      jobs_.push_back(std::make_unique<Job>(options_, std::move(settings), [this] {
        return is_stopped() || elapsed() > budget_ + kGraceSeconds;
      }));
      starts.push_back(std::async(std::launch::async, greet, std::ref(*jobs_.back())));
    }
    std::vector<Greeting> greetings;
    for (std::future<Greeting>& start : starts) greetings.push_back(start.get());
    Greeting joint = std::ranges::max(greetings, {}, [](auto& one) { return one.backends.size(); });
    if (joint.backends.empty())
      throw Unavailable("{}",
                        joint.error.empty() ? "no back end can run what was chosen" : joint.error);
    for (size_t i = 0; i < greetings.size(); ++i) {
      if (!join(greetings[i], joint)) jobs_[i].reset();
    }
    if (const size_t refused = std::erase(jobs_, nullptr); refused > 0)
      joint.notes.push_back(
          fmt::format("{} of {} jobs could not open every back end", refused, count));
    return joint;
  }

  static Greeting greet(Job& job) {
    try {
      return job.greeting();
    } catch (const Unavailable& error) {
      return {.error = error.what()};
    } catch (const Job::Abandoned&) {
      return {.error = "the campaign was stopped before its first case"};
    }
  }

  /// The GPUs of one machine may differ.
  static bool join(const Greeting& one, Greeting& joint) {
    if (one.backends != joint.backends) return false;
    for (size_t i = 0; i < one.descriptions.size(); ++i) {
      if (joint.descriptions[i].find(one.descriptions[i]) == std::string::npos)
        joint.descriptions[i] += "; " + one.descriptions[i];
    }
    return true;
  }

  Report start_report(const Greeting& greeting) const {
    Report report{
        .command = "fuzz", .seed = options_.seed, .is_open_ended = true, .notes = greeting.notes};
    std::ranges::copy(workload_.given.notes(), std::back_inserter(report.notes));
    for (size_t i = 0; i < greeting.backends.size(); ++i)
      report.backends.push_back({greeting.backends[i], greeting.descriptions[i]});
    for (const auto& source : workload_.sources())
      report.checks.push_back({source->target(), std::vector<Tally>(report.backends.size())});
    identify_checks(report, workload_.subjects);
    return report;
  }

  Scheduler make_scheduler(const Report& report) {
    auto experience = recorder_.history().experience();
    std::vector<Scheduler::Source> sources;
    double total = 0;
    for (size_t i = 0; const auto& subject : workload_.subjects) {
      const CheckRecord& check = report.checks[i++];
      sources.push_back({subject->name(), subject->usage().priority,
                         experience[{check.target, check.fingerprint}]});
      total += sources.back().size;
    }
    if (workload_.has_random_programs)
      sources.push_back({report.checks.back().target, 1 + total / 4, {}});
    return {sources, options_.shard, options_.cases.value_or(std::numeric_limits<int64_t>::max())};
  }

  /// Shards share out the saved cases. But only a run on its own machine can fix an open finding,
  /// so every shard there takes it.
  bool is_own(const FindingRecord& old) const {
    return std::ranges::count(old.machines, recorder_.about().machine) > 0 ||
           std::cmp_equal(hash64(old.saved.json) % options_.shard.count, options_.shard.index);
  }

  /// This shard's part of them: open findings, then fixed ones, then other files in the folder.
  std::deque<FindingRecord> saved_cases(Report& report) {
    std::vector<FindingRecord> all = recorder_.earlier_findings();
    std::ranges::stable_sort(all, {}, [](auto& one) { return !is_open(one.standing); });
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(options_.out / "cases", ignored)) {
      if (entry.path().extension() != ".json" || !entry.is_regular_file(ignored)) continue;
      SavedCase saved;
      try {
        saved.json = read_case_file(entry.path());
      } catch (const InputError& error) {
        // It must not stop every later campaign.
        report.notes.push_back(fmt::format("a saved case was not replayed: {}", error.what()));
        continue;
      }
      if (std::ranges::none_of(all, [&](auto& one) { return one.saved.json == saved.json; }))
        all.push_back({.saved = saved});
    }
    std::erase_if(all, [&](const FindingRecord& old) {
      return !is_own(old) || (!old.target.empty() && !answers_for(workload_, options_, old));
    });
    return {all.begin(), all.end()};
  }

  void drive(Job& job, JobPool& pool) {
    try {
      pool.keep_busy(job);
    } catch (const Unavailable& error) {
      pool.with_scoreboard([&](Scoreboard& board) {
        board.add_obstacle(fmt::format("a job could not be replaced: {}", error.what()));
      });
    } catch (const Job::Abandoned&) {
      if (is_stopped()) return;
      pool.with_scoreboard([](Scoreboard& board) {
        board.add_note("a case was given up, as it went on long after the time had run out");
      });
    }
  }

  /// A finding is recorded at once. Counts are every second at first, and every half minute later.
  void record_if_due(JobPool& pool) {
    const int64_t discoveries =
        pool.with_scoreboard([](auto& board) { return board.discoveries(); });
    if (discoveries == recorded_discoveries_ && elapsed() < next_record_) return;
    recorded_discoveries_ = discoveries;
    next_record_ = elapsed() + std::clamp(elapsed() / 20, 1.0, 30.0);
    Report report = pool.with_scoreboard([](auto& board) { return board.snapshot(); });
    report.seconds = elapsed();
    if (record(report)) {
      tell(fmt::format("recorded {} and {} in {:.0f} s", count_of(report.tally().total(), "case"),
                       count_findings(report), report.seconds));
    }
  }

  /// Gives whether it could.
  bool record(Report& report) {
    try {
      recorder_.save(report, false);
      return true;
    } catch (const InputError& error) {
      // The disk may have room again later, and the findings are printed in any case.
      tell(fmt::format("cannot record: {}", error.what()));
      return false;
    }
  }

  void tell(const std::string& line) {
    progress_.show(line);
    if (!context_.terminal) *context_.log << line + "\n" << std::flush;
  }

  /// Has the runner say what each source's cases have earned.
  void judge_coverage(JobPool& pool, Report& report) const {
    // Time, and no plan, decides how many cases a source gets, and a few show little either way.
    constexpr int64_t kEnoughCases = 20;
    std::vector<std::string> devices;
    for (const BackendRecord& backend : report.backends) devices.push_back(backend.name);
    for (size_t i = 0; const auto& source : workload_.sources()) {
      CheckRecord& check = report.checks[i++];
      CheckResult result;
      result.tallies = check.tallies;
      result.reach =
          pool.with_scoreboard([&](auto& board) { return board.reach_of(check.target); });
      if (result.reach.empty() || check.verdict() == Verdict::fail) continue;
      assay::conclude(*source, {.seed = options_.seed, .pins = workload_.given.pins()}, devices,
                      result);
      if (source->subject()) note_coverage(report, *source->subject(), result);
      if (std::ranges::max(result.reach, {}, &Reach::drawn).drawn < kEnoughCases) continue;
      check.is_in_doubt = !result.doubts.empty();
      for (const std::string& doubt : result.doubts) report.add_obstacle(doubt);
    }
  }

  Report conclude(JobPool& pool) const {
    Report report = pool.with_scoreboard([](auto& board) { return board.snapshot(); });
    for (FindingRecord& finding : report.findings) write_case(report, finding, options_.out);
    judge_coverage(pool, report);
    if (is_stopped())
      report.notes.push_back(fmt::format("stopped by a signal after {:.0f} s", elapsed()));
    if (const size_t left = pool.replays_left(); left > 0)
      report.add_obstacle(fmt::format("{} of the saved cases were not replayed", left));
    const auto idle = std::ranges::count(report.checks, false, &CheckRecord::has_run);
    if (idle > 0)
      report.notes.push_back(fmt::format("{} of {} entries had no case{}", idle,
                                         report.checks.size(),
                                         options_.shard.count > 1 ? " in this shard" : ""));
    return report;
  }

  const Context& context_;
  const Options& options_;
  Recorder& recorder_;
  Workload workload_;
  Progress progress_;
  std::vector<std::unique_ptr<Job>> jobs_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double budget_ = HUGE_VAL;
  std::atomic<bool> has_failed_ = false;
  int64_t recorded_discoveries_ = 0;
  double next_record_ = 0;
};

}  // namespace
}  // namespace campaign

Report fuzz_command(const Context& context) { return campaign::Campaign(context).run(); }

}  // namespace assay
