#include "reports/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace assay {
namespace {

/// For all the benchmarks of a comparison together.
constexpr double kAlpha = 0.05;
/// Looks grow by 30%, so there are at most 1 / kAlpha of them. A false alarm must pass one of those
/// and then the rerun, which keeps its chance under kAlpha.
constexpr size_t kMostRounds = 500;

using Rows = std::vector<const Timed*>;

/// Each name's rows, and the names in the order of their first.
struct Side {
  std::vector<std::string> names;
  Named<Rows> rows;

  explicit Side(std::span<const Process> processes) {
    for (const Process& process : processes) {
      for (const Timed& timed : process) {
        if (!rows.contains(timed.name)) names.push_back(timed.name);
        rows[timed.name].push_back(&timed);
      }
    }
  }
};

Rows those_with_times(Rows rows) {
  std::erase_if(rows, [](const Timed* row) { return !row->problem.empty(); });
  return rows;
}

const Timed* first_broken(const Rows& rows) {
  const auto found = std::ranges::find_if(rows, [](auto* row) { return !row->problem.empty(); });
  return found == rows.end() ? nullptr : *found;
}

/// Leaves it inconclusive, with a reason if one side has no time or the new one has begun to fail.
Comparison start_comparison(const Rows& before, const Rows& after) {
  Comparison result{before.front()->name};
  const std::string& code = before.back()->code;
  if (!code.empty() && !after.back()->code.empty())
    result.has_same_code = code == after.back()->code;
  if (those_with_times(before).empty()) {
    result.reason = "the old one " + before.back()->problem;
  } else if (const Timed* broken = first_broken(after);
             broken != nullptr &&
             (those_with_times(after).empty() || first_broken(before) == nullptr)) {
    result.reason = "the new one " + broken->problem;
    result.is_suspect = true;
  }
  return result;
}

/// With a comparison for each name that both sides have.
Comparisons match_names(const Side& before, const Side& after, double min_effect) {
  Comparisons outline{min_effect};
  for (const std::string& name : before.names) {
    if (after.rows.contains(name)) {
      outline.all.push_back(start_comparison(before.rows.at(name), after.rows.at(name)));
    } else {
      outline.removed.push_back(name);
    }
  }
  std::ranges::copy_if(after.names, std::back_inserter(outline.added),
                       [&](const std::string& name) { return !before.rows.contains(name); });
  return outline;
}

/// What else runs on a machine can only add time.
double log_of_fastest(const Timed& timed) {
  return std::log(timed.repetitions_ns.empty() ? timed.time_ns
                                               : std::ranges::min(timed.repetitions_ns));
}

std::vector<double> logs_of_repetitions(const Rows& rows) {
  std::vector<double> logs;
  for (const Timed* row : rows) {
    if (row->repetitions_ns.empty()) logs.push_back(std::log(row->time_ns));
    for (const double time : row->repetitions_ns) logs.push_back(std::log(time));
  }
  return logs;
}

/// Gives the interval for a chance of missing.
using Estimator = std::function<Shift(double)>;

/// How far off, as a share, a time may be that looks rounded to whole nanoseconds.
double rounding_of(double log_time) {
  const double time = std::exp(log_time);
  return std::abs(time - std::round(time)) < 1e-9 * time ? 0.5 / time : 0;
}

/// `result` has its samples counted. `compared` is the number of benchmarks compared.
void decide(Comparison& result, double old_log, double new_log, const Estimator& raw,
            size_t compared, double min_effect) {
  const double effect = std::log1p(min_effect);
  const auto estimator = [&, least = rounding_of(old_log) + rounding_of(new_log)](double alpha) {
    const Shift found = raw(alpha);
    return Shift{found.estimate, std::min(found.low, found.estimate - least),
                 std::max(found.high, found.estimate + least)};
  };
  Shift shift{new_log - old_log};
  result.verdict = Change::inconclusive;
  result.reason =
      fmt::format("too few samples: {} of the {} needed", result.samples, kFewestSamples);
  if (result.samples >= kFewestSamples) {
    shift = estimator(kAlpha);
    result.interval = {std::exp(shift.low), std::exp(shift.high)};
    result.reason = "its interval is too wide";
    if (shift.low > -effect && shift.high < effect) {
      result.verdict = Change::unchanged;
    } else if (std::abs(shift.estimate) >= effect && shift.excludes_zero()) {
      const Shift corrected = estimator(kAlpha / static_cast<double>(compared));
      result.reason = fmt::format("it could be chance, among {} benchmarks", compared);
      if (shift.estimate > 0 && corrected.low > 0) result.verdict = Change::regressed;
      if (shift.estimate < 0 && corrected.high < 0) result.verdict = Change::improved;
    }
  }
  if (result.verdict != Change::inconclusive) result.reason.clear();
  result.is_suspect = result.verdict == Change::inconclusive && shift.estimate >= effect;
  result.ratio = std::exp(shift.estimate);
  result.old_ns = std::exp(old_log);
  result.new_ns = result.old_ns * *result.ratio;
}

void decide_on_values(Comparison& result, Values before, Values after, bool is_paired,
                      size_t compared, double min_effect) {
  result.samples = std::min(before.size(), after.size());
  decide(
      result, median({before.begin(), before.end()}), median({after.begin(), after.end()}),
      [&](double alpha) { return estimate_shift(before, after, is_paired, alpha); }, compared,
      min_effect);
}

/// Of the logarithms, taking the times to be log-normal.
Moments moments_of_logs(const Timed& row) {
  if (!row.aggregates) return Moments::of(logs_of_repetitions({&row}));
  const auto& [mean, deviation, count] = *row.aggregates;
  const double variance = std::log1p(std::pow(deviation / mean, 2));
  return {std::log(mean) - variance / 2, std::sqrt(variance), count};
}

Moments pooled_moments(const Rows& rows) {
  Moments all = moments_of_logs(*rows.front());
  for (const Timed* row : std::span(rows).subspan(1)) all = all.with(moments_of_logs(*row));
  return all;
}

bool has_aggregates(const Rows& rows) {
  return std::ranges::any_of(rows, [](const Timed* row) { return row->aggregates.has_value(); });
}

// The repetitions in a process share its memory layout and its minute on the machine. They can show
// that two sides agree, but not that a difference is the program's.
void decide_on_repetitions(Comparison& result, const Rows& before, const Rows& after,
                           size_t compared, double min_effect) {
  const Moments a = pooled_moments(before);
  const Moments b = pooled_moments(after);
  const bool has_only_moments = has_aggregates(before) || has_aggregates(after);
  const std::vector<double> x = logs_of_repetitions(before);
  const std::vector<double> y = logs_of_repetitions(after);
  const auto estimator = [&](double alpha) {
    return has_only_moments ? shift_of_means(a, b, alpha) : estimate_shift(x, y, false, alpha);
  };
  result.samples = std::min(a.count, b.count);
  decide(result, has_only_moments ? a.mean : median(x), has_only_moments ? b.mean : median(y),
         estimator, compared, min_effect);
  if (result.verdict == Change::unchanged || !result.interval) return;
  result.is_suspect = result.is_suspect || result.verdict == Change::regressed;
  result.verdict = Change::inconclusive;
  result.interval.reset();
  result.reason = fmt::format("too few processes: {} of the {} needed",
                              std::min(before.size(), after.size()), kFewestSamples);
}

void decide_on_rows(Comparison& result, const Rows& before, const Rows& after, size_t compared,
                    double min_effect) {
  if (std::min(before.size(), after.size()) < kFewestSamples) {
    decide_on_repetitions(result, before, after, compared, min_effect);
    return;
  }
  std::array<std::vector<double>, 2> logs;
  for (const Timed* row : before) logs[0].push_back(log_of_fastest(*row));
  for (const Timed* row : after) logs[1].push_back(log_of_fastest(*row));
  decide_on_values(result, logs[0], logs[1], false, compared, min_effect);
}

void put_regressions_first(std::vector<Comparison>& all) {
  std::ranges::stable_sort(all, {}, [](const Comparison& one) {
    return std::tuple(one.verdict != Change::regressed, !one.is_suspect,
                      one.verdict != Change::improved);
  });
}

bool has_changed(const Comparison& result) {
  return result.verdict == Change::regressed || result.verdict == Change::improved;
}

}  // namespace

int64_t Comparisons::count(Change verdict) const {
  return std::ranges::count(all, verdict, &Comparison::verdict);
}

Comparisons compare_processes(const std::vector<Process>& before, const std::vector<Process>& after,
                              double min_effect) {
  const Side old_side(before);
  const Side new_side(after);
  Comparisons result = match_names(old_side, new_side, min_effect);
  for (Comparison& one : result.all) {
    if (!one.reason.empty()) continue;
    decide_on_rows(one, those_with_times(old_side.rows.at(one.name)),
                   those_with_times(new_side.rows.at(one.name)), result.all.size(), min_effect);
  }
  put_regressions_first(result.all);
  return result;
}

RunningComparison::RunningComparison(const Process& before, const Process& after, double min_effect)
    : outline_(match_names(Side({&before, 1}), Side({&after, 1}), min_effect)) {
  for (Comparison& one : std::exchange(outline_.all, {})) {
    const bool has_times = one.reason.empty();
    contenders_.push_back({.result = std::move(one), .is_open = has_times});
  }
  add_round(before, after);
}

std::vector<std::string> RunningComparison::open() const {
  std::vector<std::string> names;
  for (const Contender& contender : contenders_) {
    if (contender.is_open && rounds_ < kMostRounds) names.push_back(contender.result.name);
  }
  return names;
}

void RunningComparison::add_round(const Process& before, const Process& after) {
  const Side old_side({&before, 1});
  const Side new_side({&after, 1});
  for (Contender& contender : contenders_) {
    const std::string& name = contender.result.name;
    if (!contender.is_open || !old_side.rows.contains(name) || !new_side.rows.contains(name))
      continue;
    const Rows& old_rows = old_side.rows.at(name);
    const Rows& new_rows = new_side.rows.at(name);
    if (Comparison broken = start_comparison(old_rows, new_rows); !broken.reason.empty()) {
      contender = {.result = std::move(broken), .is_open = false};
      continue;
    }
    contender.before.push_back(log_of_fastest(*old_rows.front()));
    contender.after.push_back(log_of_fastest(*new_rows.front()));
  }
  if (++rounds_ >= next_look_) look_at_all();
}

void RunningComparison::look_at_all() {
  next_look_ = std::max(rounds_ + kFewestSamples, rounds_ * 13 / 10);
  for (Contender& contender : contenders_) {
    if (contender.is_open) look_at(contender);
  }
}

void RunningComparison::look_at(Contender& contender) const {
  auto& [result, before, after, rerun, rerun_looks, is_open] = contender;
  decide_on_values(result, before, after, true, contenders_.size(), outline_.min_effect);
  is_open = result.verdict != Change::unchanged;
  if (!has_changed(result)) return;
  if (!rerun) rerun = before.size();
  if (before.size() >= *rerun + kFewestSamples) {
    // These sum to kAlpha, however many looks there are.
    ++rerun_looks;
    const double alpha = kAlpha / (rerun_looks * (rerun_looks + 1));
    const Shift again =
        estimate_shift(Values(before).subspan(*rerun), Values(after).subspan(*rerun), true, alpha);
    is_open = result.verdict == Change::regressed ? again.low <= 0 : again.high >= 0;
  }
  if (!is_open) return;
  result.is_suspect = result.verdict == Change::regressed;
  result.verdict = Change::inconclusive;
  result.reason = "a rerun did not confirm it";
}

void RunningComparison::narrow() {
  look_at_all();
  if (std::ranges::none_of(contenders_, [](const Contender& c) { return c.is_open && c.rerun; }))
    return;
  for (Contender& contender : contenders_) contender.is_open = contender.is_open && contender.rerun;
}

Comparisons RunningComparison::finish() {
  look_at_all();
  Comparisons result = outline_;
  for (const Contender& contender : contenders_) result.all.push_back(contender.result);
  put_regressions_first(result.all);
  return result;
}

}  // namespace assay
