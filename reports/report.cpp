#include "reports/report.h"

#include <fmt/format.h>

#include <algorithm>

namespace assay {

bool CheckRecord::has_run() const {
  return std::ranges::any_of(tallies, [](const Tally& tally) { return tally.total() > 0; });
}

Verdict CheckRecord::verdict() const {
  if (std::ranges::any_of(tallies, [](const Tally& tally) { return tally.failed > 0; }))
    return Verdict::fail;
  const bool has_passed =
      deciding_backend ? tallies.at(*deciding_backend).has_passed()
                       : !tallies.empty() && std::ranges::all_of(tallies, &Tally::has_passed);
  return has_passed && !is_in_doubt ? Verdict::pass : Verdict::undecided;
}

Tally Report::tally() const {
  Tally sum;
  for (const CheckRecord& check : checks) {
    for (const Tally& one : check.tallies) sum += one;
  }
  return sum;
}

int64_t Report::count(Standing standing) const {
  return std::ranges::count(group_findings(findings), standing,
                            [](const FindingGroup& group) { return group.front()->standing; });
}

int64_t Report::count_alarms() const {
  int64_t alarms = 0;
  for (const Trend& trend : trends)
    alarms += std::ranges::any_of(trend.changes, &LevelChange::is_alarm) ? 1 : 0;
  return alarms;
}

std::string benchmark_name(const std::string& target,
                           const std::vector<std::pair<std::string, int64_t>>& sizes) {
  std::string name = target;
  for (const auto& [axis, extent] : sizes) name += fmt::format("/{}:{}", axis, extent);
  return name;
}

std::vector<Timed> Report::timings() const {
  std::vector<Timed> all;
  for (const Measurement& m : benchmarks) {
    all.push_back({.name = series_name(m),
                   .device = find_named(backends, m.backend)->device(),
                   .time_ns = m.timing.nanoseconds,
                   .repetitions_ns = m.timing.repetitions_ns,
                   .code = m.code,
                   .ceiling_share = m.ceiling_share()});
  }
  return all;
}

std::vector<std::string> Report::undecided_targets() const {
  constexpr int64_t kMany = 20;
  const auto has_many = [](const Tally& tally) { return tally.total() >= kMany; };
  std::vector<std::string> targets;
  for (const CheckRecord& check : checks) {
    if (!check.has_run() || check.is_in_doubt || check.verdict() != Verdict::undecided) continue;
    if (!is_open_ended || (std::ranges::any_of(check.tallies, has_many) &&
                           std::ranges::none_of(check.tallies, &Tally::has_passed)))
      targets.push_back(check.target);
  }
  return targets;
}

void Report::add_obstacle(const std::string& obstacle) {
  if (std::ranges::count(obstacles, obstacle) == 0) obstacles.push_back(obstacle);
}

Verdict Report::verdict() const {
  if (count(Standing::fresh) > 0 || count_alarms() > 0) return Verdict::fail;
  if (comparisons) {
    if (comparisons->count(Change::regressed) > 0) return Verdict::fail;
    const bool is_decided =
        obstacles.empty() &&
        comparisons->count(Change::inconclusive) < std::ssize(comparisons->all) &&
        std::ranges::none_of(comparisons->all, &Comparison::is_suspect);
    return is_decided ? Verdict::pass : Verdict::undecided;
  }
  if (!mutants.empty())
    return MutationScore::of(mutants).is_enough() ? Verdict::pass : Verdict::fail;
  const bool has_results =
      tally().passed > 0 || count(Standing::known) > 0 || !benchmarks.empty() || !trends.empty();
  const bool is_decided = obstacles.empty() && has_results && undecided_targets().empty();
  return is_decided ? Verdict::pass : Verdict::undecided;
}

}  // namespace assay
