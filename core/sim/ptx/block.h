#pragma once

#include "core/sim/ptx/warp.h"

namespace assay::ptx {

/// A place on the GPU, in which one block after another runs: its warps, and their barriers.
class Block {
 public:
  /// `resident` tells apart those that exist at once.
  Block(Grid& grid, size_t resident);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void start(int64_t index);
  /// Gives false if it has not ended, but seems to wait for another block. Throws Fault, also once
  /// the block has taken `most_steps`.
  bool run(int64_t most_steps);
  /// After other blocks have had a turn.
  void resume() { shared_.order.resume(); }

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
