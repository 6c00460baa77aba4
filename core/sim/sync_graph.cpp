#include "core/sim/sync_graph.h"

#include <algorithm>
#include <utility>

namespace assay::sim {
namespace {

constexpr int kWholeBlock = kMostWarps;

uint64_t key_of(int64_t block, int warp) {
  return static_cast<uint64_t>(block) * (kMostWarps + 1) + warp;
}

}  // namespace

SyncGraph::Node SyncGraph::extend(Node known, const Cover& cover) {
  Entry entry{cover, {known}, cover.lanes_until};
  // A loop around a warp's barrier would otherwise leave a long chain to search.
  if (const Cover& last = entries_[known].cover;
      last.block == cover.block && last.warp == cover.warp && last.lanes == cover.lanes)
    entry.parents = entries_[known].parents;
  entries_.push_back(entry);
  return entries_.size() - 1;
}

SyncGraph::Node SyncGraph::join_unequal(Node older, Node newer) {
  const auto includes = [&](Node whole, Node part) {
    return part == 0 || part == whole || std::ranges::count(entries_[whole].parents, part) > 0;
  };
  if (includes(older, newer)) return older;
  if (includes(newer, older)) return newer;
  entries_.push_back(
      {.parents = {newer, older}, .until = std::max(entries_[newer].until, entries_[older].until)});
  return entries_.size() - 1;
}

Lanes SyncGraph::covered(Node node, int64_t block, Epoch epoch) const {
  const Cover& cover = entries_[node].cover;
  if (cover.block != block) return 0;
  if (epoch < cover.block_until) return kAllLanes;
  return cover.warp == warp_of(epoch) && epoch < cover.lanes_until ? cover.lanes : 0;
}

Lanes SyncGraph::search(Node known, const Moment& moment, bool needs_all) {
  const auto [block, epoch, wanted] = moment;
  Lanes lanes = wanted & ~covered(known, block, epoch);
  const auto is_open = [&] { return needs_all ? lanes != 0 : lanes == wanted; };
  if (!is_open() || entries_[known].until <= epoch) return lanes;
  if (search_.root != known) {
    if (hub_.visits > entries_.size()) make_hub(latest_acquired_);
    search_ = {.root = known, .queue = {known}};
    ++searches_;
  }
  if (is_covered_by_hub(block, epoch)) return 0;
  for (const int warp : {kWholeBlock, warp_of(epoch)}) {
    const auto [first, end] = search_.found.equal_range(key_of(block, warp));
    for (auto at = first; at != end && is_open(); ++at) lanes &= ~covered(at->second, block, epoch);
  }
  if (is_open() && epoch < search_.skipped_until) {
    std::ranges::copy(std::exchange(search_.skipped, {}), std::back_inserter(search_.queue));
    search_.skipped_until = 0;
  }
  while (is_open() && search_.next < search_.queue.size()) {
    const Node node = search_.queue[search_.next++];
    if (entries_[node].until <= epoch) {
      search_.skipped.push_back(node);
      search_.skipped_until = std::max(search_.skipped_until, entries_[node].until);
      continue;
    }
    visit(node);
    if (node == hub_.node && is_covered_by_hub(block, epoch)) return 0;
    lanes &= ~covered(node, block, epoch);
  }
  return lanes;
}

bool SyncGraph::is_covered_by_hub(int64_t block, Epoch epoch) const {
  if (!search_.has_met_hub) return false;
  const auto found = hub_.barriers.find(block);
  return found != hub_.barriers.end() && epoch < found->second;
}

void SyncGraph::make_hub(Node node) {
  hub_ = {node};
  ++searches_;
  for (std::vector<Node> pending{node}; !pending.empty();) {
    Entry& entry = entries_[pending.back()];
    pending.pop_back();
    if (std::exchange(entry.last_search, searches_) == searches_) continue;
    Epoch& barrier = hub_.barriers[entry.cover.block];
    barrier = std::max(barrier, entry.cover.block_until);
    pending.insert(pending.end(), entry.parents.begin(), entry.parents.end());
  }
}

void SyncGraph::visit(Node node) {
  ++hub_.visits;
  search_.has_met_hub = search_.has_met_hub || node == hub_.node;
  for (const Node parent : entries_[node].parents) {
    if (parent != 0 && std::exchange(entries_[parent].last_search, searches_) != searches_)
      search_.queue.push_back(parent);
  }
  const Cover& cover = entries_[node].cover;
  if (cover.lanes == 0) return;
  search_.found.emplace(key_of(cover.block, cover.warp), node);
  const auto latest = search_.found.find(key_of(cover.block, kWholeBlock));
  if (latest == search_.found.end()) {
    search_.found.emplace(key_of(cover.block, kWholeBlock), node);
  } else if (entries_[latest->second].cover.block_until < cover.block_until) {
    latest->second = node;
  }
}

}  // namespace assay::sim
