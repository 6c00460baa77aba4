#include "app/campaign/scheduler.h"

#include <algorithm>
#include <cmath>

#include "core/base/util/hash.h"
#include "properties/cases/case_source.h"
#include "reports/statistics/shift.h"

namespace assay {
namespace {

/// A kernel that is new or has changed gets eight times the usual share. Others get more or less as
/// they have had fewer or more cases than is usual.
double favour(int64_t experience, double usual) {
  if (usual == 0) return 1;
  if (experience == 0) return 8;
  return std::clamp(std::sqrt(usual / static_cast<double>(experience)), 0.5, 4.0);
}

}  // namespace

Scheduler::Scheduler(const std::vector<Source>& sources, Shard shard, int64_t cases)
    : stride_(shard.count * kCasesPerBatch), cases_(cases) {
  std::vector<double> experiences;
  for (const Source& source : sources) {
    if (source.experience > 0) experiences.push_back(static_cast<double>(*source.experience));
  }
  const double usual = experiences.empty() ? 0 : median(experiences);
  for (const Source& source : sources) {
    // Staggered, so that a few batches of many sources still spread over the shards.
    const auto stagger = static_cast<int64_t>(hash64(source.name) % shard.count);
    accounts_.push_back({source.size * (source.experience ? favour(*source.experience, usual) : 1),
                         (shard.index + stagger) % shard.count * kCasesPerBatch});
  }
}

// Batches that still run count as the earlier ones did, or else all jobs would take one source.
double Scheduler::Account::standing() const {
  constexpr double kGuess = 0.05;
  const double each = finished > 0 ? seconds / static_cast<double>(finished) : 10 * kGuess;
  return (kGuess + each * static_cast<double>(started)) / weight;
}

std::optional<Scheduler::Batch> Scheduler::next() {
  const auto chosen = std::ranges::min_element(accounts_, {}, [&](const Account& account) {
    return account.next_case < cases_ ? account.standing() : HUGE_VAL;
  });
  if (chosen == accounts_.end() || chosen->next_case >= cases_) return std::nullopt;
  const int64_t first = chosen->next_case;
  chosen->next_case += std::min(stride_, cases_ - first);
  ++chosen->started;
  return Batch{static_cast<size_t>(chosen - accounts_.begin()), first,
               first + std::min(kCasesPerBatch, cases_ - first)};
}

void Scheduler::finish(const Batch& batch, double seconds) {
  accounts_.at(batch.source).seconds += seconds;
  ++accounts_.at(batch.source).finished;
}

}  // namespace assay
