#pragma once

// Blocks that do not depend on each other run on every thread of the pool, and leave the machine as
// it would be if they had run in order.
//
// Anything unusual throws NeedsOrder: a fault, a suspected race, an undefined value in global
// memory, or a block that waits for another or uses what an atomic gave. The launch is then undone
// and runs in order, so every finding is made on one thread.

#include <functional>
#include <memory>
#include <span>

#include "core/sim/machine.h"

namespace assay::sim {

/// Runs blocks on a fork of the machine, for one thread.
class BlockRunner {
 public:
  /// What some blocks have left to be done in the order of the launch.
  struct Deferred {
    /// How many things it holds.
    size_t count = 0;
    std::function<void()> commit = [] {};
  };

  virtual ~BlockRunner() = default;
  /// Takes a block from its start to its end, and gives its steps.
  virtual int64_t run(int64_t block) = 0;
  /// For the blocks since the last call.
  virtual Deferred take_deferred() { return {}; }
};

/// How far a launch has come on one thread.
struct Headway {
  /// Enough steps for a fair idea of the average block.
  static constexpr int64_t kTrialSteps = int64_t{1} << 15;

  int64_t blocks;
  int64_t steps;
  int64_t all_blocks;
  /// A launch that takes more steps does not run whole.
  int64_t most_steps = INT64_MAX;

  bool is_past_trial() const { return steps > kTrialSteps; }
  double steps_in_all() const {
    return static_cast<double>(steps) / static_cast<double>(blocks) *
           static_cast<double>(all_blocks);
  }
};

/// Whether the rest of a launch that is past its trial is worth trying on several threads.
bool may_run_in_parallel(const Machine& machine, const Headway& headway);

/// Runs the rest of the blocks. `on_end` is given the steps of each of some blocks, in order.
void run_in_parallel(Machine& machine, const Headway& headway,
                     const std::function<std::unique_ptr<BlockRunner>(Machine& fork)>& make_runner,
                     const std::function<void(std::span<const int64_t>)>& on_end);

}  // namespace assay::sim
