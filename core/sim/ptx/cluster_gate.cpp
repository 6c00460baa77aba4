#include "core/sim/ptx/cluster_gate.h"

#include <utility>

namespace assay::ptx {

void ClusterGate::reset() {
  for (Member& block : blocks_) block = {block.order};
  live_ = pending_ = std::ssize(blocks_) * grid_.launch.block.count();
  gathered_ = passed_ = {};
}

void ClusterGate::arrive(int rank, int warp, Lanes lanes, bool is_relaxed, bool waits_at_once) {
  Member& block = blocks_[rank];
  if (is_relaxed) {
    block.order->arrive_relaxed(warp, lanes, gathered_, Scope::cluster);
  } else {
    block.order->arrive(warp, lanes, gathered_);
  }
  block.arrived[warp] |= lanes;
  block.is_quiet = block.is_quiet && waits_at_once && !is_relaxed;
  count_arrivals(sim::count_lanes(lanes));
}

bool ClusterGate::try_pass(int rank, int warp, Lanes lanes) {
  Member& block = blocks_[rank];
  if ((lanes & ~block.may_pass[warp]) != 0) return false;
  block.may_pass[warp] &= ~lanes;
  if (std::exchange(block.passes_as_block, false)) block.order->pass_barrier();
  block.order->begin_epoch(warp);
  block.order->take(warp, lanes, passed_);
  return true;
}

void ClusterGate::leave(int rank, int warp, Lanes lanes) {
  Member& block = blocks_[rank];
  live_ -= sim::count_lanes(lanes);
  const Lanes absent = lanes & ~block.arrived[warp];
  if (absent == 0) return;
  block.order->arrive(warp, absent, gathered_);
  count_arrivals(sim::count_lanes(absent));
}

void ClusterGate::count_arrivals(int threads) {
  ++grid_.signals;
  pending_ -= threads;
  if (pending_ > 0) return;
  pending_ = live_;
  passed_ = gathered_;
  for (Member& block : blocks_) {
    block.may_pass = std::exchange(block.arrived, {});
    block.passes_as_block = std::exchange(block.is_quiet, true);
  }
}

}  // namespace assay::ptx
