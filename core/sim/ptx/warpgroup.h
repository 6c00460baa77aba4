#pragma once

#include <deque>

#include "core/sim/block_order.h"

namespace assay::ptx {

/// The groups of products that four warps have started together.
///
/// A `wgmma` is one piece of work for all four, whose tensor cores share each read of the right
/// factor. So it cannot end before all have started it, and any one warp's wait tells that it has.
/// That is why a single thread may release a stage for its whole warpgroup.
class Warpgroup {
 public:
  static constexpr int kWarps = sim::kWarpsInGroup;

  /// For a product of this warp's. Gives the completion of its group.
  sim::Completion::Id start(sim::BlockOrder& order, int warp);
  void commit(int warp) { ++committed_[warp % kWarps]; }
  /// The number of the group that the warp's next product joins.
  int64_t open_group(int warp) const { return committed_[warp % kWarps]; }
  /// Waits for the groups before `end`. Gives false if another warp has yet to start one of them.
  bool try_await(sim::BlockOrder& order, int warp, int64_t end);

 private:
  struct Products {
    sim::Completion::Id completion = 0;
    std::array<int64_t, kWarps> started{};
    /// What the warps had done when they started them.
    sim::BlockOrder::View view;
  };

  /// From the oldest that some warp has not waited for, whose number is `first_`.
  std::deque<Products> groups_;
  int64_t first_ = 0;
  std::array<int64_t, kWarps> committed_{};
  std::array<int64_t, kWarps> awaited_{};
};

}  // namespace assay::ptx
