#include "core/sim/ptx/warpgroup.h"

#include <algorithm>

namespace assay::ptx {

sim::Completion::Id Warpgroup::start(sim::BlockOrder& order, int warp) {
  const size_t index = open_group(warp) - first_;
  if (index >= groups_.size()) groups_.resize(index + 1);
  Products& group = groups_[index];
  if (group.completion == 0) group.completion = order.start_work();
  ++group.started[warp % kWarps];
  order.arrive(warp, sim::kAllLanes, group.view);
  return group.completion;
}

bool Warpgroup::try_await(sim::BlockOrder& order, int warp, int64_t end) {
  const int own = warp % kWarps;
  for (int64_t& next = awaited_[own]; next < end; ++next) {
    if (next - first_ >= std::ssize(groups_)) continue;
    const Products& group = groups_[next - first_];
    if (group.started[own] == 0) continue;
    if (std::ranges::min(group.started) < group.started[own]) return false;
    order.take(warp, sim::kAllLanes, group.view);
    order.await(group.completion, warp, sim::kAllLanes);
  }
  for (; first_ < std::ranges::min(awaited_); ++first_) {
    if (!groups_.empty()) groups_.pop_front();
  }
  return true;
}

}  // namespace assay::ptx
