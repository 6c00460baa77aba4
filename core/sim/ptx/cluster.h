#pragma once

#include <deque>

#include "core/sim/ptx/block.h"

namespace assay::ptx {

/// A place on the GPU, in which one cluster after another runs. Its blocks take turns.
class Cluster {
 public:
  /// `resident` tells apart those that exist at once.
  Cluster(Grid& grid, size_t resident);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  void start(int64_t index);
  /// Gives false if it has not ended, but seems to wait for another cluster. Throws Fault, also
  /// once a block has taken `most_steps`.
  bool run(int64_t most_steps);

  int64_t steps() const;
  /// Throws Fault: a thread that should have ended by now has not.
  [[noreturn]] void fail_endless(std::string_view why) const;

 private:
  Block::Pause give_turn(Block& block, int64_t most_steps);
  [[noreturn]] void fail_deadlock() const;

  Grid& grid_;
  ClusterState shared_;
  std::deque<Block> blocks_;
  /// The block that has just been started, and whose turn it still is.
  const Block* fresh_ = nullptr;
};

}  // namespace assay::ptx
