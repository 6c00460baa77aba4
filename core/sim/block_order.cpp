#include "core/sim/block_order.h"

#include <optional>
#include <utility>

namespace assay::sim {

void BlockOrder::begin(int64_t block, bool is_early) {
  block_ = block;
  is_early_ = is_early;
  resume();
  barrier_ = turn_start_;
  common_ = {};
  views_.clear();
  acquired_.clear();
}

Lanes BlockOrder::unordered(Epoch epoch, Lanes lanes, int thread) const {
  const int64_t block = timeline_.block_of(epoch);
  if (block == block_ && epoch < barrier_) return 0;
  if (block == block_ && warp_of(epoch) == thread / kWarpSize)
    lanes &= ~lane_bit(thread % kWarpSize);
  return graph_.uncovered(view_of(thread).seen, block, epoch, lanes);
}

void BlockOrder::pass_barrier() {
  barrier_ = timeline_.tick();
  const View before = common_;
  for (View last = before; const View& view : views_) {
    if (view != before && view != std::exchange(last, view)) merge(common_, view);
  }
  views_.clear();
  acquired_.clear();
}

void BlockOrder::arrive(int warp, Lanes lanes, View& gathered) {
  for (View last; const int lane : EachBit{lanes}) {
    const View& view = view_of(warp * kWarpSize + lane);
    if (view != std::exchange(last, view)) merge(gathered, view);
  }
  SyncGraph::Cover cover = close(warp);
  cover.lanes = lanes;
  gathered.seen = graph_.extend(gathered.seen, cover);
}

void BlockOrder::depart(int warp, Lanes lanes, const View& gathered) {
  for (const int lane : EachBit{lanes}) own_view(warp * kWarpSize + lane) = gathered;
}

void BlockOrder::fence(int warp, Lanes lanes, Scope scope) {
  SyncGraph::Cover cover = close(warp);
  for (const int lane : EachBit{lanes}) {
    View& view = own_view(warp * kWarpSize + lane);
    cover.lanes = lane_bit(lane);
    view.fenced = view.seen = graph_.extend(view.seen, cover);
    if (scope == Scope::device) view.published = view.seen;
  }
}

void BlockOrder::release(int thread, uint64_t address, Scope scope, bool is_update) {
  if (!is_update && !graph_.flags.empty()) graph_.flags.erase(address);
  const View& view = view_of(thread);
  if (view.fenced == 0) return;
  SyncGraph::Flag& flag = graph_.flags[address];
  if (std::exchange(flag.block, block_) != block_) flag.to_block = 0;
  flag.to_block = graph_.join(flag.to_block, view.fenced);
  if (scope == Scope::device) flag.to_all = graph_.join(flag.to_all, view.published);
}

void BlockOrder::acquire(int thread, uint64_t address, Scope scope) {
  const auto found = graph_.flags.find(address);
  if (found == graph_.flags.end()) return;
  const SyncGraph::Flag& flag = found->second;
  const SyncGraph::Node from_all = scope == Scope::device ? flag.to_all : 0;
  if (acquired_.empty()) acquired_.resize(device_limits::kThreads);
  for (View* view : {&own_view(thread), &acquired_[thread]}) {
    if (flag.block == block_) merge(*view, {flag.to_block, flag.to_block});
    merge(*view, {from_all, from_all, from_all});
  }
}

void BlockOrder::spread_acquired(int warp, Lanes lanes) {
  View gathered;
  for (View last; const int lane : EachBit{lanes}) {
    const View& own = acquired_[warp * kWarpSize + lane];
    if (own != std::exchange(last, own)) merge(gathered, own);
  }
  // Lanes that had one view go on sharing one, which keeps the graph small.
  std::optional<View> before;
  View after;
  for (const int lane : EachBit{lanes}) {
    const int thread = warp * kWarpSize + lane;
    if (std::exchange(acquired_[thread], gathered) == gathered) continue;
    if (before != view_of(thread)) {
      before = after = view_of(thread);
      merge(after, gathered);
    }
    own_view(thread) = after;
  }
}

BlockOrder::View& BlockOrder::own_view(int thread) {
  if (views_.empty()) views_.assign(device_limits::kThreads, common_);
  return views_[thread];
}

void BlockOrder::merge(View& into, const View& other) {
  into = {graph_.join(into.seen, other.seen), graph_.join(into.fenced, other.fenced),
          graph_.join(into.published, other.published)};
}

SyncGraph::Cover BlockOrder::close(int warp) {
  warp_ticks_[warp] = timeline_.tick();
  return {.block = block_, .warp = warp, .lanes_until = warp_ticks_[warp], .block_until = barrier_};
}

}  // namespace assay::sim
