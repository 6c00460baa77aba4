#pragma once

#include <deque>
#include <unordered_map>

#include "core/sim/lanes.h"
#include "core/sim/timeline.h"

namespace assay::sim {

/// Some lanes of one warp, at one point of their run.
struct Moment {
  int64_t block = 0;
  Epoch epoch = 0;
  Lanes lanes = 0;

  int first_thread() const { return warp_of(epoch) * kWarpSize + first_lane(lanes); }
  bool is_of_warp(const Moment& other) const {
    return block == other.block && warp_of(epoch) == warp_of(other.epoch);
  }
};

/// The end of some asynchronous work. The work runs beside its thread, so it comes before only the
/// threads that have waited for it, and whatever comes after one of those.
struct Completion {
  /// An index in SyncGraph::completions. 0 stands for none.
  using Id = uint32_t;

  std::vector<Moment> witnesses;
  /// For work that can be waited for in two ways: the other.
  Id alternative = 0;
};

/// The happens-before edges that are finer than a whole block's barrier. A vector clock over every
/// thread of a grid would be too large to copy, so what a thread knows is one node of a graph,
/// which is searched only when two accesses might race.
class SyncGraph {
 public:
  /// Stands for the accesses that it and its ancestors cover. 0 covers none.
  using Node = uint32_t;

  /// Some lanes of a warp up to one tick, and all their block up to another.
  struct Cover {
    int64_t block = 0;
    int warp = 0;
    Lanes lanes = 0;
    Epoch lanes_until = 0;
    Epoch block_until = 0;
  };

  /// The ordinary writes that a proxy fence has made ready for asynchronous work to see.
  struct Proxies {
    Node shared = 0;
    Node global = 0;
    /// Those to a tensor map are only released so far. Each block must also acquire that map.
    Node maps = 0;

    bool operator==(const Proxies&) const = default;
  };

  /// What has been released to those who read one place in memory.
  struct Flag {
    Node to_all = 0;
    Node to_cluster = 0;
    Node to_block = 0;
    Proxies proxies;
    bool follows_launch = false;
    int64_t cluster = 0;
    int64_t block = 0;
  };

  void clear() { *this = {}; }
  Node extend(Node known, const Cover& cover);
  Node join(Node older, Node newer) {
    return newer == 0 || newer == older ? older : join_unequal(older, newer);
  }
  /// Those of `lanes` whose accesses in that epoch the node does not cover.
  Lanes uncovered(Node known, int64_t block, Epoch epoch, Lanes lanes) {
    return search(known, {block, epoch, lanes}, true);
  }
  bool covers_any(Node known, const Moment& moment) {
    return search(known, moment, false) != moment.lanes;
  }

  /// Other blocks may well acquire this node too, as they do at a barrier of the whole grid.
  void note_acquired(Node node) { latest_acquired_ = node; }

  /// By address.
  std::unordered_map<uint64_t, Flag> flags;
  std::deque<Completion> completions{1};

 private:
  struct Entry {
    Cover cover;
    std::array<Node, 2> parents{};
    /// Neither it nor an ancestor covers anything from this tick on.
    Epoch until = 0;
    uint32_t last_search = 0;
  };

  /// Nearest first, and kept, since a thread usually asks about many accesses in a row.
  struct Search {
    Node root = 0;
    std::vector<Node> queue;
    size_t next = 0;
    /// Those that were too old to answer an earlier question, and the latest `until` among them.
    std::vector<Node> skipped;
    Epoch skipped_until = 0;
    /// By block and warp. The latest `block_until` has a key of its own.
    std::unordered_multimap<uint64_t, Node> found;
    bool has_met_hub = false;
  };

  /// A node that many blocks follow, with a summary that spares each a search of all behind it.
  struct Hub {
    Node node = 0;
    /// By block, the latest `block_until` of the node and its ancestors.
    std::unordered_map<int64_t, Epoch> barriers;
    /// The nodes that searches have visited since. Only as many as the graph has pay for a new hub.
    size_t visits = 0;
  };

  Node join_unequal(Node older, Node newer);
  /// Gives the lanes for which it has found no cover. It stops at the first unless it `needs_all`.
  Lanes search(Node known, const Moment& moment, bool needs_all);
  Lanes covered(Node node, int64_t block, Epoch epoch) const;
  void visit(Node node);
  bool is_covered_by_hub(int64_t block, Epoch epoch) const;
  void make_hub(Node node);

  std::vector<Entry> entries_{1};
  Search search_;
  uint32_t searches_ = 0;
  Hub hub_;
  Node latest_acquired_ = 0;
};

}  // namespace assay::sim
