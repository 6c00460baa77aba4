#pragma once

#include "core/sim/ptx/warp.h"

namespace assay::ptx {

/// A place on the GPU, in which one block after another runs: its warps, and their barriers.
class Block {
 public:
  /// Why it has stopped running.
  enum Pause : uint8_t {
    ended,
    /// Its warps wait for one another, or for its cluster.
    stalled,
    /// It reads a flag that nothing of its own changes.
    idle,
    /// It has read flags for a long time, or lets other blocks read one.
    tired,
  };

  /// `resident` tells apart those that exist at once.
  Block(Grid& grid, ClusterState& cluster, size_t resident);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// Its first turn begins.
  void start(int64_t cluster_index);
  /// Throws Fault, also once the block has taken `most_steps`.
  Pause run(int64_t most_steps);
  /// After other blocks have had a turn.
  void resume() { shared_.order.resume(); }

  std::span<ShadowBuffer* const> shared_memory() const { return shared_.memory.shared(); }
  bool has_ended() const { return live_ == 0; }
  /// For a block that is stalled: what its warps wait for, with neighbours that agree joined.
  std::vector<std::string> describe_waits() const;
  int64_t steps() const { return steps_; }
  /// Throws Fault: a thread that should have ended by now has not.
  [[noreturn]] void fail_endless(std::string_view why) const;

 private:
  /// Warps are bits here.
  struct Gathering {
    uint32_t arrived = 0;
    uint32_t waiting = 0;
    int64_t threads = 0;
    bool reduces = false;
    int votes = 0;
    int voters = 0;
    sim::BlockOrder::View view;
  };

  void run_round();
  void arrive(int warp, const Arrival& arrival);
  void open_if_complete(Gathering& barrier);
  [[noreturn]] void fail_deadlock() const;

  Grid& grid_;
  BlockState shared_;
  std::vector<Warp> warps_;
  /// The warps with threads that have not ended.
  uint32_t live_ = 0;
  std::array<Gathering, kBarriers> barriers_;
  int64_t steps_ = 0;
};

}  // namespace assay::ptx
