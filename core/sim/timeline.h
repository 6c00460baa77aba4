#pragma once

#include "core/kernel/launch.h"

namespace assay::sim {

/// A stretch of one block's run with no barrier in it. Numbered from 1, in the order simulated.
using Phase = uint32_t;

/// Where the simulation stands, and what orders an earlier access before the present one.
class Timeline {
 public:
  void begin_launch(const Launch& launch);
  /// Blocks run in the order of their linear index.
  void begin_block() { block_starts_.push_back(++phase_); }
  void pass_barrier() { ++phase_; }

  Phase phase() const { return phase_; }
  /// Such a phase comes first only by luck: nothing orders the blocks of a launch.
  bool is_of_another_block(Phase phase) const {
    return phase >= block_starts_.front() && phase < block_starts_.back();
  }

  /// "thread 3 of block (1, 2)", for a phase of this launch.
  std::string describe(int thread, Phase phase) const;
  std::string describe(int thread) const { return describe(thread, phase_); }

 private:
  Launch launch_;
  Phase phase_ = 0;
  std::vector<Phase> block_starts_;
};

}  // namespace assay::sim
