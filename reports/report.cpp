#include "reports/report.h"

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
  return has_passed ? Verdict::pass : Verdict::undecided;
}

Tally Report::tally() const {
  Tally sum;
  for (const CheckRecord& check : checks) {
    for (const Tally& one : check.tallies) sum += one;
  }
  return sum;
}

std::vector<std::string> Report::undecided_targets() const {
  std::vector<std::string> targets;
  for (const CheckRecord& check : checks) {
    if (check.has_run() && check.verdict() == Verdict::undecided) targets.push_back(check.target);
  }
  return targets;
}

void Report::add_obstacle(const std::string& obstacle) {
  if (std::ranges::count(obstacles, obstacle) == 0) obstacles.push_back(obstacle);
}

Verdict Report::verdict() const {
  if (!findings.empty()) return Verdict::fail;
  if (!mutants.empty())
    return MutationScore::of(mutants).is_enough() ? Verdict::pass : Verdict::fail;
  const bool is_decided = obstacles.empty() && tally().passed > 0 && undecided_targets().empty();
  return is_decided ? Verdict::pass : Verdict::undecided;
}

}  // namespace assay
