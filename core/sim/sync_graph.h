#pragma once

#include <unordered_map>

#include "core/sim/lanes.h"
#include "core/sim/timeline.h"

namespace assay::sim {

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

  /// What has been released to those who read one place in memory.
  struct Flag {
    Node to_all = 0;
    Node to_block = 0;
    int64_t block = 0;
  };

  void clear() { *this = {}; }
  Node extend(Node known, const Cover& cover);
  Node join(Node older, Node newer);
  /// Those of `lanes` whose accesses in that epoch the node does not cover.
  Lanes uncovered(Node known, int64_t block, Epoch epoch, Lanes lanes);

  /// By address.
  std::unordered_map<uint64_t, Flag> flags;

 private:
  struct Entry {
    Cover cover;
    std::array<Node, 2> parents{};
    uint32_t last_search = 0;
  };

  /// Nearest first, and kept, since a thread usually asks about many accesses in a row.
  struct Search {
    Node root = 0;
    std::vector<Node> queue;
    size_t next = 0;
    /// By block and warp. The latest `block_until` has a key of its own.
    std::unordered_multimap<uint64_t, Node> found;
  };

  Lanes covered(Node node, int64_t block, Epoch epoch) const;
  void visit(Node node);

  std::vector<Entry> entries_{1};
  Search search_;
  uint32_t searches_ = 0;
};

}  // namespace assay::sim
