#include "reports/history/trends.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/target_prefix.h"
#include "reports/phrases.h"
#include "reports/statistics/shift.h"

namespace assay {
namespace {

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
    const double lately = runs_.back().started - kLately;
    if (trend.last.time >= lately) trend.late_jump = found.late_jump;
    // A slowdown is undone once a later level has given back most of it.
    double lowest_later = HUGE_VAL;
    for (const ChangePoint& point : std::views::reverse(found.changes)) {
      LevelChange change{point, moment_of(series, point.first),
                         moment_of(series, point.earliest - 1), moment_of(series, point.latest)};
      lowest_later = std::min(lowest_later, point.after);
      change.stands =
          lowest_later > point.before * (1 + min_effect_ / 2) && point.after > point.before;
      change.is_recent = moment_of(series, point.last).time >= lately;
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

/// Whether it is long enough to have a level of its own, while another such series ran too.
bool takes_turns(const History::Series& one, const std::vector<const History::Series*>& all) {
  const auto is_long = [](const History::Series* series) {
    return series->runs.size() >= kFewestForAChange;
  };
  return is_long(&one) && std::ranges::any_of(all, [&](const History::Series* other) {
           return other != &one && is_long(other) &&
                  std::ranges::min(other->runs) < std::ranges::max(one.runs) &&
                  std::ranges::min(one.runs) < std::ranges::max(other->runs);
         });
}

/// One benchmark's times on all its hosts. Those that take turns are scaled to the slowest of them.
History::Series pooled(const std::vector<const History::Series*>& parts,
                       const std::vector<RunRecord>& runs) {
  std::vector<std::pair<const History::Series*, size_t>> points;
  std::map<const History::Series*, double> levels;
  double slowest = 0;
  for (const History::Series* part : parts) {
    for (size_t i = 0; i < part->runs.size(); ++i) points.emplace_back(part, i);
    if (takes_turns(*part, parts))
      slowest = std::max(slowest, levels[part] = median(part->trend.times_ns));
  }
  std::ranges::sort(points, {}, [&](const auto& point) {
    const size_t run = point.first->runs[point.second];
    return std::pair(runs[run].position(), run);
  });
  History::Series all{{parts.front()->trend.name, "", parts.front()->trend.device}};
  for (const auto& [part, i] : points) {
    const double scale = levels.contains(part) ? slowest / levels.at(part) : 1;
    all.trend.times_ns.push_back(part->trend.times_ns[i] * scale);
    all.runs.push_back(part->runs[i]);
    all.codes.push_back(part->codes[i]);
  }
  return all;
}

bool shows_slowdown(const Trend& trend) {
  return trend.late_jump || std::ranges::any_of(trend.changes, &LevelChange::is_alarm);
}

/// Hosts may differ, so a slowdown from one to the next is no alarm. But it is no pass either,
/// unless the benchmark has only moved from one machine to another.
void check_across_hosts(const std::vector<const History::Series*>& parts,
                        const std::vector<RunRecord>& runs, TrendFinder& finder, Report& overview) {
  const Trend trend = finder.analyse(with_sittings_joined(pooled(parts, runs), runs));
  if (!shows_slowdown(trend)) return;
  const auto alarm = std::ranges::find_if(trend.changes, &LevelChange::is_alarm);
  const std::string remark = fmt::format(
      "{} is {}, but it ran on {} hosts with different names; if they are alike, record their "
      "runs under one --machine",
      short_target(trend.name),
      alarm == trend.changes.end() ? describe_jump(*trend.late_jump) : describe_change(*alarm),
      parts.size());
  if (parts.size() > 2 || takes_turns(*parts.front(), parts)) {
    overview.add_obstacle(remark);
  } else {
    overview.notes.push_back(remark);
  }
}

}  // namespace

void add_trends(History& history, const std::vector<RunRecord>& runs, double min_effect,
                Report& overview) {
  TrendFinder finder(history, runs, min_effect);
  const std::vector<History::Series> all = history.series();
  using Benchmark = std::pair<std::string, std::string>;
  std::map<Benchmark, std::vector<const History::Series*>> hosts;
  std::set<Benchmark> slower;
  for (const History::Series& series : all) {
    if (!series.last.problem.empty() &&
        runs[series.last_run].started >= runs.back().started - kLately)
      remark_on_problem(series, overview);
    const Trend& trend =
        overview.trends.emplace_back(finder.analyse(with_sittings_joined(series, runs)));
    hosts[{trend.name, trend.device}].push_back(&series);
    if (shows_slowdown(trend)) slower.emplace(trend.name, trend.device);
    if (trend.late_jump) {
      overview.add_obstacle(fmt::format("{} on {} is {}; a third will tell whether that lasts",
                                        short_target(trend.name), trend.machine,
                                        describe_jump(*trend.late_jump)));
    }
  }
  for (const auto& [benchmark, parts] : hosts) {
    if (parts.size() > 1 && !slower.contains(benchmark))
      check_across_hosts(parts, runs, finder, overview);
  }
}

}  // namespace assay
