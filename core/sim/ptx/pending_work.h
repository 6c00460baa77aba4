#pragma once

#include <deque>
#include <map>

#include "core/sim/block_order.h"

namespace assay::ptx {

/// The asynchronous work that a block's threads have started and not waited for. Each thread
/// commits its own in numbered groups, which end in order.
class PendingWork {
 public:
  void add(int thread, int64_t group, sim::Completion::Id completion) {
    threads_[thread].emplace_back(group, completion);
  }

  /// The thread waits for its groups before that one.
  void await(sim::BlockOrder& order, int thread, int64_t end) {
    const auto found = threads_.find(thread);
    if (found == threads_.end()) return;
    for (auto& work = found->second; !work.empty() && work.front().first < end; work.pop_front())
      order.await(work.front().second, thread / kWarpSize, sim::lane_bit(thread % kWarpSize));
  }

  void clear() { threads_.clear(); }

 private:
  std::map<int, std::deque<std::pair<int64_t, sim::Completion::Id>>> threads_;
};

}  // namespace assay::ptx
