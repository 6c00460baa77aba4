#include "reports/history/overview.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "reports/history/trends.h"
#include "reports/phrases.h"

namespace assay {
namespace {

/// Takes runs from the newest back. Each cell of the matrix, and each family's traits, come from
/// the first campaign that has them, summed over its shards.
class LatestChecks {
 public:
  explicit LatestChecks(Report& overview) : overview_(overview) {}

  void add(const std::string& campaign, const RunRecord& run, const Report& report) {
    // A shard that was run again repeats its cases.
    if (!shards_[campaign].insert(run.shard.index).second) return;
    bool is_used = false;
    for (const CheckRecord& check : report.checks) {
      for (size_t i = 0; i < check.tallies.size(); ++i) {
        if (check.tallies[i].total() == 0 ||
            !owns(campaign, check.target + "\n" + report.backends[i].name))
          continue;
        tally_for(check, report.backends[i]) += check.tallies[i];
        is_used = true;
      }
    }
    for (const auto& [family, traits] : report.traits) {
      if (owns(campaign, family)) add_traits(overview_.traits[family], traits);
    }
    if (!is_used && !overview_.runs.empty()) return;
    overview_.runs.push_back(run);
    for (const std::string& obstacle : report.obstacles) overview_.add_obstacle(obstacle);
  }

  void finish() {
    for (CheckRecord& check : overview_.checks) check.tallies.resize(overview_.backends.size());
    std::ranges::sort(overview_.checks, {}, &CheckRecord::target);
  }

 private:
  bool owns(const std::string& campaign, const std::string& thing) {
    return owners_.emplace(thing, campaign).first->second == campaign;
  }

  Tally& tally_for(const CheckRecord& check, const BackendRecord& backend) {
    if (!find_named(overview_.backends, backend.name)) overview_.backends.push_back(backend);
    const size_t column = find_named(overview_.backends, backend.name) - overview_.backends.data();
    const auto [row, is_new] = rows_.emplace(check.target, overview_.checks.size());
    if (is_new) overview_.checks.push_back({check.target, {}, {}, check.family, check.fingerprint});
    std::vector<Tally>& tallies = overview_.checks[row->second].tallies;
    tallies.resize(overview_.backends.size());
    return tallies[column];
  }

  Report& overview_;
  Named<std::set<int64_t>> shards_;
  Named<std::string> owners_;
  Named<size_t> rows_;
};

/// The runs of one campaign.
struct Shards {
  std::set<int64_t> started;
  std::set<int64_t> finished;
  /// By target.
  Named<CheckRecord> checks;
  std::set<std::string> backends;
  /// Newest first.
  std::vector<RunRecord> runs;

  bool has_target_of(const CheckRecord& check) const { return checks.contains(check.target); }

  /// Machines may build one source into different code, so a fingerprint is the last resort.
  bool has_other_code_than(const CheckRecord& check) const {
    if (!has_target_of(check)) return false;
    const CheckRecord& own = checks.at(check.target);
    if (!own.source_digest.empty() && !check.source_digest.empty())
      return own.source_digest != check.source_digest;
    return !runs.front().has_exact_commit() && own.has_run() && check.has_run() &&
           own.fingerprint != check.fingerprint;
  }

  /// Machines with other back ends may rightly have other targets.
  bool has_other_targets_than(const RunRecord& run, const Report& report) const {
    std::set<std::string> others;
    for (const BackendRecord& backend : report.backends) others.insert(backend.name);
    const auto is_shared = std::bind_front(&Shards::has_target_of, this);
    const bool has_same_targets =
        report.checks.size() == checks.size() && std::ranges::all_of(report.checks, is_shared);
    return run.lists_every_target && runs.front().lists_every_target && others == backends &&
           !has_same_targets;
  }

  /// Campaigns over other kernels, or from before an edit, may have the same commit and seed.
  bool takes(const RunRecord& run, const Report& report) const {
    const auto any = [&](auto test) {
      return std::ranges::any_of(report.checks, std::bind_front(test, this));
    };
    if (run.campaign() != runs.front().campaign()) return false;
    if (checks.empty() || report.checks.empty()) return true;
    return any(&Shards::has_target_of) && !any(&Shards::has_other_code_than) &&
           !has_other_targets_than(run, report);
  }

  void add(const RunRecord& run, const Report& report) {
    runs.push_back(run);
    started.insert(run.shard.index);
    if (run.is_finished) finished.insert(run.shard.index);
    for (const CheckRecord& check : report.checks) {
      if (!has_target_of(check) || check.has_run()) checks[check.target] = check;
    }
    for (const BackendRecord& backend : report.backends) backends.insert(backend.name);
  }

  bool is_complete() const { return std::ssize(finished) == runs.front().shard.count; }

  /// Whether this is a later and complete campaign over the same kernels, on like machines.
  bool makes_up_for(const Shards& other) const {
    const auto has_machine_of = [&](const RunRecord& earlier) {
      return std::ranges::any_of(runs, [&](auto& run) { return run.shares_machine_with(earlier); });
    };
    return is_complete() && runs.front().command == other.runs.front().command &&
           runs.front().started > other.runs.front().started &&
           std::ranges::includes(backends, other.backends) &&
           std::ranges::includes(std::views::keys(checks), std::views::keys(other.checks)) &&
           std::ranges::any_of(other.runs, has_machine_of);
  }
};

/// What a missing or killed shard would have found is not known.
void add_gaps(const std::vector<Shards>& campaigns, Report& overview) {
  for (const Shards& own : campaigns) {
    if (own.is_complete() || std::ranges::any_of(campaigns, [&](const Shards& later) {
          return later.makes_up_for(own);
        }))
      continue;
    const RunRecord& run = own.runs.front();
    if (const int64_t missing = run.shard.count - std::ssize(own.started); missing > 0) {
      const bool has_twin = std::ranges::count(campaigns, run.campaign(), [](const Shards& one) {
                              return one.runs.front().campaign();
                            }) > 1;
      overview.add_obstacle(fmt::format("{} of the {} shards with seed {} are not in the history{}",
                                        missing, run.shard.count, run.seed,
                                        has_twin ? ", or ran other code" : ""));
    }
    if (own.finished.size() == own.started.size()) continue;
    overview.add_obstacle(
        run.shard.count == 1
            ? "a run was killed, or still goes on: " + describe_run(run)
            : fmt::format("{} of the {} shards with seed {} were killed, or still go on",
                          own.started.size() - own.finished.size(), run.shard.count, run.seed));
  }
}

}  // namespace

Report overview_of(History& history, double min_effect) {
  Report overview{.command = "report", .is_open_ended = true};
  history.read([&] {
    const std::vector<RunRecord> runs = history.runs();
    if (runs.empty()) {
      overview.add_obstacle("the history has no runs");
      return;
    }
    const double lately = runs.back().started - kLately;
    LatestChecks latest(overview);
    std::vector<Shards> campaigns;
    for (const RunRecord& run : std::views::reverse(runs)) {
      if (run.started < lately) break;
      const Report report = history.load_checks(run);
      const auto own = std::ranges::find_if(
          campaigns, [&](const Shards& one) { return one.takes(run, report); });
      Shards& shards = own == campaigns.end() ? campaigns.emplace_back() : *own;
      shards.add(run, report);
      latest.add(shards.runs.front().id, run, report);
    }
    latest.finish();
    add_gaps(campaigns, overview);
    overview.findings = history.findings();
    std::erase_if(overview.findings, [&](const FindingRecord& record) {
      return !is_open(record.standing) && record.since->time < lately;
    });
    add_trends(history, runs, min_effect, overview);
  });
  return overview;
}

}  // namespace assay
