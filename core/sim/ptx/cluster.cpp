#include "core/sim/ptx/cluster.h"

#include <fmt/ranges.h>

#include "core/sim/attempts.h"

namespace assay::ptx {

Cluster::Cluster(Grid& grid, size_t resident) : grid_(grid), shared_{ClusterGate(grid)} {
  const size_t size = grid.cluster.count();
  for (size_t rank = 0; rank < size; ++rank)
    blocks_.emplace_back(grid, shared_, resident * size + rank);
}

void Cluster::start(int64_t index) {
  if (grid_.has_cluster_barrier) shared_.barrier.reset();
  for (Block& block : blocks_) block.start(index);
  fresh_ = &blocks_.back();
}

bool Cluster::run(int64_t most_steps) {
  // A thread may test an mbarrier a number of times, and then go on without it.
  constexpr int kMostStalledRounds = 2048;
  for (int stalled_rounds = 0; stalled_rounds < kMostStalledRounds;) {
    const int64_t signals = grid_.signals;
    Block::Pause worst = Block::ended;
    for (Block& block : blocks_) {
      if (!block.has_ended()) worst = std::max(worst, give_turn(block, most_steps));
    }
    if (worst == Block::ended) return true;
    const bool has_news = grid_.signals != signals;
    if (worst == Block::tired || (worst == Block::idle && (!has_news || blocks_.size() == 1)))
      return false;
    stalled_rounds = has_news ? 0 : stalled_rounds + 1;
  }
  fail_deadlock();
}

Block::Pause Cluster::give_turn(Block& block, int64_t most_steps) {
  if (std::exchange(fresh_, nullptr) != &block) block.resume();
  Block::Pause pause = Block::ended;
  sim::take_turn(grid_.machine, block.shared_memory(), [&] { pause = block.run(most_steps); });
  return pause;
}

int64_t Cluster::steps() const {
  int64_t total = 0;
  for (const Block& block : blocks_) total += block.steps();
  return total;
}

void Cluster::fail_endless(std::string_view why) const {
  std::ranges::find_if_not(blocks_, &Block::has_ended)->fail_endless(why);
}

void Cluster::fail_deadlock() const {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> waits;
  for (const Block& block : blocks_)
    std::ranges::move(block.describe_waits(), std::back_inserter(waits));
  if (waits.size() > kMostShown) {
    waits.resize(kMostShown);
    waits.emplace_back("and so on");
  }
  throw sim::Fault(FindingKind::divergence, "no warp can go on: {}", fmt::join(waits, "; "));
}

}  // namespace assay::ptx
