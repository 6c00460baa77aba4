#include "reports/report.h"

#include <algorithm>

namespace assay {

bool CheckRecord::has_run() const {
  return std::ranges::any_of(tallies, [](const Tally& tally) { return tally.total() > 0; });
}

Verdict CheckRecord::verdict() const {
  if (std::ranges::any_of(tallies, [](const Tally& tally) { return tally.failed > 0; }))
    return Verdict::fail;
  return std::ranges::count(tallies, 0, &Tally::passed) == 0 ? Verdict::pass : Verdict::undecided;
}

Tally Report::tally(size_t backend) const {
  Tally sum;
  for (const CheckRecord& check : checks) sum += check.tallies.at(backend);
  return sum;
}

Tally Report::tally() const {
  Tally sum;
  for (size_t backend = 0; backend < backends.size(); ++backend) sum += tally(backend);
  return sum;
}

Verdict Report::verdict() const {
  if (!findings.empty()) return Verdict::fail;
  for (size_t backend = 0; backend < backends.size(); ++backend) {
    if (tally(backend).passed == 0) return Verdict::undecided;
  }
  return obstacles.empty() ? Verdict::pass : Verdict::undecided;
}

}  // namespace assay
