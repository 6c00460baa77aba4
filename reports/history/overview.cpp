#include "reports/history/overview.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "reports/dates.h"
#include "reports/phrases.h"
#include "reports/statistics/shift.h"

namespace assay {
namespace {

constexpr double kLately = 30 * kSecondsPerDay;

/// Takes runs from the newest back. Each cell of the matrix, and each family's traits, come from
/// the first campaign that has them, summed over its shards.
class LatestChecks {
 public:
  explicit LatestChecks(Report& overview) : overview_(overview) {}

  void add(const RunRecord& run, const Report& report) {
    // A shard that was run again repeats its cases.
    if (!shards_[run.campaign()].insert(run.shard.index).second) return;
    bool is_used = false;
    for (const CheckRecord& check : report.checks) {
      for (size_t i = 0; i < check.tallies.size(); ++i) {
        if (check.tallies[i].total() == 0 ||
            !owns(run, check.target + "\n" + report.backends[i].name))
          continue;
        tally_for(check, report.backends[i]) += check.tallies[i];
        is_used = true;
      }
    }
    for (const auto& [family, traits] : report.traits) {
      if (owns(run, family)) add_traits(overview_.traits[family], traits);
    }
    if (!is_used && !overview_.runs.empty()) return;
    overview_.runs.push_back(run);
    for (const std::string& obstacle : report.obstacles) overview_.add_obstacle(obstacle);
  }

  void finish() {
    for (CheckRecord& check : overview_.checks) check.tallies.resize(overview_.backends.size());
    std::ranges::sort(overview_.checks, {}, &CheckRecord::target);
    for (const RunRecord& run : overview_.runs) {
      if (!run.is_finished)
        overview_.notes.push_back("a run was killed, or still goes on: " + describe_run(run));
      const auto missing = run.shard.count - std::ssize(shards_[run.campaign()]);
      if (missing > 0 && noted_.insert(run.campaign()).second) {
        overview_.notes.push_back(
            fmt::format("{} of the {} shards with seed {} are not in the history", missing,
                        run.shard.count, run.seed));
      }
    }
  }

 private:
  bool owns(const RunRecord& run, const std::string& thing) {
    return owners_.emplace(thing, run.campaign()).first->second == run.campaign();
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
  std::set<std::string> noted_;
};

/// Runs of one commit within a few hours share the machine's mood, and so make one point.
History::Series with_sittings_joined(History::Series series, const std::vector<RunRecord>& runs) {
  constexpr double kSitting = kSecondsPerDay / 4;
  std::vector<double>& times = series.trend.times_ns;
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < times.size(); first = end, ++kept) {
    const RunRecord& opener = runs[series.runs[first]];
    const auto joins = [&](size_t i) {
      const RunRecord& run = runs[series.runs[i]];
      return run.commit == opener.commit && !run.commit.empty() &&
             !run.commit.ends_with("-dirty") && run.started - opener.started < kSitting;
    };
    for (end = first + 1; end < times.size() && joins(end);) ++end;
    const Values sitting = Values(times).subspan(first, end - first);
    times[kept] = median({sitting.begin(), sitting.end()});
    series.runs[kept] = series.runs[first];
    series.codes[kept] = series.codes[first];
  }
  times.resize(kept);
  series.runs.resize(kept);
  series.codes.resize(kept);
  return series;
}

void remark_on_problem(const History::Series& series, Report& overview) {
  const std::string remark =
      fmt::format("{} on {} once had a time, and has now {}", series.trend.name,
                  series.trend.machine, series.last.problem);
  if (series.last.has_failed()) {
    overview.add_obstacle(remark);
  } else {
    overview.notes.push_back(remark);
  }
}

class TrendFinder {
 public:
  TrendFinder(History& history, const std::vector<RunRecord>& runs, double min_effect)
      : history_(history), runs_(runs), min_effect_(min_effect) {}

  Trend analyse(History::Series series) {
    Trend trend = std::move(series.trend);
    trend.first = moment_of(series, 0);
    trend.last = moment_of(series, series.runs.size() - 1);
    Segmentation found = find_change_points(trend.times_ns, min_effect_);
    trend.spikes = std::move(found.spikes);
    // A slowdown is undone once a later level has given back most of it.
    double lowest_later = HUGE_VAL;
    for (const ChangePoint& point : std::views::reverse(found.changes)) {
      LevelChange change{point, moment_of(series, point.first),
                         moment_of(series, point.earliest - 1), moment_of(series, point.latest)};
      lowest_later = std::min(lowest_later, point.after);
      change.stands =
          lowest_later > point.before * (1 + min_effect_ / 2) && point.after > point.before;
      change.is_recent = change.at.time >= runs_.back().started - kLately;
      const std::string& old_code = series.codes[point.earliest - 1];
      const std::string& new_code = series.codes[point.latest];
      if (!old_code.empty() && !new_code.empty()) change.has_same_code = old_code == new_code;
      const std::string driver = driver_in(series.runs[point.latest], trend.device);
      if (driver != driver_in(series.runs[point.earliest - 1], trend.device))
        change.new_driver = driver;
      trend.changes.insert(trend.changes.begin(), std::move(change));
    }
    return trend;
  }

 private:
  Moment moment_of(const History::Series& series, size_t point) const {
    const RunRecord& run = runs_[series.runs[point]];
    return {run.started, run.commit};
  }

  std::string driver_in(size_t run, const std::string& device) {
    if (!backends_.contains(run)) backends_[run] = history_.load_checks(runs_[run]).backends;
    const auto found = std::ranges::find(backends_[run], device, &BackendRecord::device);
    return found == backends_[run].end() ? "" : found->driver();
  }

  History& history_;
  const std::vector<RunRecord>& runs_;
  double min_effect_;
  std::map<size_t, std::vector<BackendRecord>> backends_;
};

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
    for (const RunRecord& run : std::views::reverse(runs)) {
      if (run.started >= lately) latest.add(run, history.load_checks(run));
    }
    latest.finish();
    overview.findings = history.findings();
    std::erase_if(overview.findings, [&](const FindingRecord& record) {
      return record.standing == Standing::fixed && record.since->time < lately;
    });
    TrendFinder finder(history, runs, min_effect);
    for (History::Series& series : history.series()) {
      if (!series.last.problem.empty() && runs[series.last_run].started >= lately)
        remark_on_problem(series, overview);
      overview.trends.push_back(finder.analyse(with_sittings_joined(std::move(series), runs)));
    }
  });
  return overview;
}

}  // namespace assay
