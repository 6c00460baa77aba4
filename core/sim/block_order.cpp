#include "core/sim/block_order.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace assay::sim {

void BlockOrder::begin(int64_t block, bool is_early, std::optional<int64_t> cluster) {
  block_ = block;
  cluster_ = cluster;
  is_early_ = is_early;
  later_warps_ = 0;
  met_ = {};
  resume();
  start_ = turn_start_;
  // Only peers ask about the start, which must lie before a barrier for every cover to hold it.
  barrier_ = cluster ? timeline_.tick() : start_;
  common_ = {};
  views_.clear();
  acquired_.clear();
  map_fences_.clear();
}

Lanes BlockOrder::unordered(Epoch epoch, Lanes lanes, int thread) const {
  const int64_t block = timeline_.block_of(epoch);
  if (block == block_ && epoch < barrier_) return 0;
  if (block == block_ && warp_of(epoch) == thread / kWarpSize)
    lanes &= ~lane_bit(thread % kWarpSize);
  return graph_.uncovered(view_of(thread).seen, block, epoch, lanes);
}

Lanes BlockOrder::unfinished(Epoch epoch, Lanes lanes, int thread) const {
  lanes = unordered(epoch, lanes, thread);
  if (lanes == 0) return 0;
  return graph_.uncovered(view_of(thread).finished, timeline_.block_of(epoch), epoch, lanes);
}

Lanes BlockOrder::unfenced(const Actor& actor, bool is_shared, Epoch epoch, Lanes lanes) const {
  const SyncGraph::Proxies& proxies = view_of(actor.thread).proxies;
  SyncGraph::Node fenced = is_shared ? proxies.shared : proxies.global;
  if (actor.agent == Agent::map_reader) fenced = actor.acquired;
  return graph_.uncovered(fenced, timeline_.block_of(epoch), epoch, lanes);
}

bool BlockOrder::is_plainly_after(const Moment& moment, int thread) const {
  return moment.block == block_ &&
         (moment.epoch < barrier_ || (warp_of(moment.epoch) == thread / kWarpSize &&
                                      has_lane(moment.lanes, thread % kWarpSize)));
}

BlockOrder::View BlockOrder::view_of_all() {
  View all = common_;
  for (View last = common_; const View& view : views_) {
    if (view != common_ && view != std::exchange(last, view)) merge(all, view);
  }
  return all;
}

Completion::Id BlockOrder::start_work(Completion::Id alternative) {
  graph_.completions.push_back({.alternative = alternative});
  return graph_.completions.size() - 1;
}

void BlockOrder::add_witness(Completion::Id id, int warp, Lanes lanes) const {
  Moment now = moment(warp, lanes);
  std::vector<Moment>& witnesses = graph_.completions[id].witnesses;
  for (Moment& earlier : witnesses) {
    if (!earlier.is_of_warp(now)) continue;
    if (earlier.epoch == now.epoch) earlier.lanes |= now.lanes;
    now.lanes &= ~earlier.lanes;
  }
  if (now.lanes != 0) witnesses.push_back(now);
}

bool BlockOrder::has_completed(Completion::Id id, int thread) const {
  for (Completion::Id way = id; way != 0; way = graph_.completions[way].alternative) {
    for (const Moment& witness : graph_.completions[way].witnesses) {
      if (is_plainly_after(witness, thread)) return true;
    }
  }
  if (!includes(view_of(thread), id)) return false;
  // The thread becomes a witness, so that it never has to search again.
  add_witness(id, thread / kWarpSize, lane_bit(thread % kWarpSize));
  return true;
}

bool BlockOrder::has_seen(const View& view, Completion::Id id) const {
  return std::ranges::count(graph_.completions[id].witnesses, block_, &Moment::block) > 0 ||
         includes(view, id);
}

bool BlockOrder::includes(const View& view, Completion::Id id) const {
  const auto& [witnesses, alternative] = graph_.completions[id];
  return std::ranges::any_of(witnesses, [&](const Moment& one) { return includes(view, one); }) ||
         (alternative != 0 && includes(view, alternative));
}

void BlockOrder::pass_barrier() {
  barrier_ = timeline_.tick();
  if (later_warps_ != 0) later_warps_ = kAllLanes;
  if (!views_.empty()) common_ = view_of_all();
  views_.clear();
  acquired_.clear();
}

void BlockOrder::gather_views(int warp, Lanes lanes, View& gathered) {
  for (const View* last = nullptr; const int lane : EachBit{lanes}) {
    const View& view = view_of(warp * kWarpSize + lane);
    if (last == nullptr || view != *last) merge(gathered, view);
    last = &view;
  }
}

void BlockOrder::arrive(int warp, Lanes lanes, View& gathered) {
  gather_views(warp, lanes, gathered);
  gathered.follows_launch = gathered.follows_launch || has_lane(later_warps_, warp);
  SyncGraph::Cover cover = close(warp);
  cover.lanes = lanes;
  gathered.seen = graph_.extend(gathered.seen, cover);
}

void BlockOrder::arrive_relaxed(int warp, Lanes lanes, View& gathered, Scope scope) {
  View own;
  arrive(warp, lanes, own);
  own.finished = graph_.join(own.finished, own.seen);
  own.seen = own.fenced = scope == Scope::block || !cluster_ ? own.fenced : own.clustered;
  merge(gathered, own);
}

void BlockOrder::take(int warp, Lanes lanes, const View& gathered) {
  if (gathered.follows_launch) await_earlier_launch(warp);
  // Lanes that had one view go on sharing one, which keeps the graph small.
  std::optional<View> before;
  View after;
  for (const int lane : EachBit{lanes}) {
    View& view = own_view(warp * kWarpSize + lane);
    if (before != view) {
      before = after = view;
      merge(after, gathered);
    }
    view = after;
  }
}

void BlockOrder::depart(int warp, Lanes lanes, const View& gathered) {
  if (gathered.follows_launch) await_earlier_launch(warp);
  for (const int lane : EachBit{lanes}) own_view(warp * kWarpSize + lane) = gathered;
}

void BlockOrder::fence(int warp, Lanes lanes, Scope scope) {
  SyncGraph::Cover cover = close(warp);
  for (const int lane : EachBit{lanes}) {
    View& view = own_view(warp * kWarpSize + lane);
    cover.lanes = lane_bit(lane);
    view.fenced = view.seen = graph_.extend(view.seen, cover);
    if (scope >= Scope::cluster && cluster_) view.clustered = view.seen;
    if (scope == Scope::device) view.published = view.seen;
  }
}

void BlockOrder::fence_proxy(int warp, Lanes lanes, Proxy proxy) {
  SyncGraph::Cover cover = close(warp);
  for (const int lane : EachBit{lanes}) {
    View& view = own_view(warp * kWarpSize + lane);
    cover.lanes = lane_bit(lane);
    view.proxies.*proxy = graph_.extend(view.seen, cover);
  }
}

void BlockOrder::acquire_map(int warp, Lanes lanes, uint64_t address) {
  View gathered;
  gather_views(warp, lanes, gathered);
  map_fences_[address].emplace_back(moment(warp, lanes), gathered.proxies.maps);
}

std::optional<SyncGraph::Node> BlockOrder::acquired_map(int thread, uint64_t address) const {
  const auto found = map_fences_.find(address);
  if (found == map_fences_.end()) return std::nullopt;
  std::optional<SyncGraph::Node> acquired;
  // A warp's latest fence stands for its earlier ones.
  Lanes warps = 0;
  for (const auto& [fence, writes] : std::views::reverse(found->second)) {
    if (has_lane(warps, warp_of(fence.epoch)) || !is_after(fence, thread)) continue;
    warps |= lane_bit(warp_of(fence.epoch));
    acquired = graph_.join(writes, acquired.value_or(0));
  }
  return acquired;
}

void BlockOrder::release(int thread, uint64_t address, Scope scope, bool is_update) {
  if (!is_update && !graph_.flags.empty()) graph_.flags.erase(address);
  const View& view = view_of(thread);
  if (view.fenced == 0) return;
  SyncGraph::Flag& flag = graph_.flags[address];
  if (std::exchange(flag.block, block_) != block_) flag.to_block = 0;
  flag.to_block = graph_.join(flag.to_block, view.fenced);
  if (scope >= Scope::cluster && cluster_) {
    if (std::exchange(flag.cluster, *cluster_) != cluster_) flag.to_cluster = 0;
    flag.to_cluster = graph_.join(flag.to_cluster, view.clustered);
  }
  if (scope == Scope::device) flag.to_all = graph_.join(flag.to_all, view.published);
  merge(flag.proxies, view.proxies);
  flag.follows_launch = flag.follows_launch || has_lane(later_warps_, thread / kWarpSize);
}

void BlockOrder::acquire(int thread, uint64_t address, Scope scope) {
  const auto found = graph_.flags.find(address);
  if (found == graph_.flags.end()) return;
  const SyncGraph::Flag& flag = found->second;
  if (flag.follows_launch) await_earlier_launch(thread / kWarpSize);
  const SyncGraph::Node from_all = scope == Scope::device ? flag.to_all : 0;
  graph_.note_acquired(from_all);
  const SyncGraph::Node from_cluster =
      scope >= Scope::cluster && flag.cluster == cluster_ ? flag.to_cluster : 0;
  if (acquired_.empty()) acquired_.resize(threads());
  for (View* view : {&own_view(thread), &acquired_[thread]}) {
    if (flag.block == block_) merge(*view, {flag.to_block, flag.to_block});
    merge(*view, {from_cluster, from_cluster, from_cluster});
    merge(*view, {from_all, from_all, cluster_ ? from_all : 0, from_all, 0, flag.proxies});
  }
}

void BlockOrder::spread_acquired(int warp, Lanes lanes) {
  View gathered;
  for (View last; const int lane : EachBit{lanes}) {
    const View& own = acquired_[warp * kWarpSize + lane];
    if (own != std::exchange(last, own)) merge(gathered, own);
  }
  Lanes behind = 0;
  for (const int lane : EachBit{lanes}) {
    if (std::exchange(acquired_[warp * kWarpSize + lane], gathered) != gathered)
      behind |= lane_bit(lane);
  }
  take(warp, behind, gathered);
}

BlockOrder::View& BlockOrder::own_view(int thread) {
  if (views_.empty()) views_.assign(threads(), common_);
  return views_[thread];
}

void BlockOrder::merge(View& into, const View& other) {
  for (const auto part :
       {&View::seen, &View::fenced, &View::clustered, &View::published, &View::finished})
    into.*part = graph_.join(into.*part, other.*part);
  merge(into.proxies, other.proxies);
  into.follows_launch = into.follows_launch || other.follows_launch;
}

void BlockOrder::merge(SyncGraph::Proxies& into, const SyncGraph::Proxies& other) {
  using Proxies = SyncGraph::Proxies;
  for (const Proxy part : {&Proxies::shared, &Proxies::global, &Proxies::maps})
    into.*part = graph_.join(into.*part, other.*part);
}

SyncGraph::Cover BlockOrder::close(int warp) {
  begin_epoch(warp);
  return {.block = block_, .warp = warp, .lanes_until = warp_ticks_[warp], .block_until = barrier_};
}

}  // namespace assay::sim
