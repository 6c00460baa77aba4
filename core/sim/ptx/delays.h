#pragma once

#include <map>

#include "core/sim/ptx/grid.h"

namespace assay::ptx {

/// Keeps a test of an mbarrier failing for a while, as a busy GPU may, to see what a thread does
/// that gives up. Only the first block of a launch to fail at each test pays for that.
class Delays {
 public:
  /// A thread that waits for longer than this is taken for a watchdog.
  static constexpr int64_t kNanoseconds = 500'000;

  explicit Delays(Grid& grid) : grid_(grid) {}

  /// For the next block.
  void clear() { starts_.clear(); }
  /// Whether the test has yet to fail for that long.
  bool is_due(const Op& test) const {
    const auto start = starts_.find(&test);
    return start == starts_.end() ? !grid_.delayed_tests.contains(&test)
                                  : now() - start->second < kNanoseconds;
  }
  /// For a test that has failed only because it was due to. Throws NeedsOrder in a fork.
  void note_failure(const Op& test) {
    if (!starts_.try_emplace(&test, now()).second) return;
    if (grid_.machine.is_fork()) throw sim::NeedsOrder();
    grid_.delayed_tests.insert(&test);
  }
  void sleep(uint32_t nanoseconds) { slept_ += nanoseconds; }
  bool has_any() const { return !starts_.empty(); }

 private:
  /// An H100 takes about this long over each instruction of a wait.
  static constexpr int64_t kNanosecondsInStep = 8;

  int64_t now() const { return kNanosecondsInStep * grid_.steps + slept_; }

  Grid& grid_;
  std::map<const Op*, int64_t> starts_;
  int64_t slept_ = 0;
};

}  // namespace assay::ptx
