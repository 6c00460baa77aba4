#pragma once

#include <vector>

#include "core/sim/ptx/grid.h"

namespace assay::ptx {

/// The barrier of a whole cluster, at which a thread first arrives and later waits.
class ClusterGate {
 public:
  explicit ClusterGate(Grid& grid) : grid_(grid) {}

  /// For each block, in the order of their ranks.
  void add_block(sim::BlockOrder& order) { blocks_.push_back({&order}); }
  /// For the next cluster.
  void reset();

  /// The lanes that have arrived, and not waited since.
  Lanes unwaited(int rank, int warp) const {
    return blocks_[rank].arrived[warp] | blocks_[rank].may_pass[warp];
  }
  void arrive(int rank, int warp, Lanes lanes, bool is_relaxed, bool waits_at_once);
  /// Gives false if the barrier has not opened for these lanes.
  bool try_pass(int rank, int warp, Lanes lanes);
  /// A thread that has ended counts as having arrived, each time.
  void leave(int rank, int warp, Lanes lanes);

 private:
  struct Member {
    sim::BlockOrder* order;
    std::array<Lanes, sim::kMostWarps> arrived{};
    std::array<Lanes, sim::kMostWarps> may_pass{};
    /// Whether each thread that has arrived does nothing more until the barrier opens. For its own
    /// block it is then an ordinary barrier, whose order is much cheaper to check.
    bool is_quiet = true;
    bool passes_as_block = false;
  };

  void count_arrivals(int threads);

  Grid& grid_;
  std::vector<Member> blocks_;
  int64_t live_ = 0;
  int64_t pending_ = 0;
  sim::BlockOrder::View gathered_;
  /// What had gathered when it last opened.
  sim::BlockOrder::View passed_;
};

}  // namespace assay::ptx
