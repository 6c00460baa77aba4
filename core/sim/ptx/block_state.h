#pragma once

#include <set>

#include "core/sim/async_copies.h"
#include "core/sim/ptx/block_memory.h"
#include "core/sim/ptx/cluster_gate.h"
#include "core/sim/ptx/delays.h"
#include "core/sim/ptx/group.h"
#include "core/sim/ptx/mbarrier.h"
#include "core/sim/ptx/pending_work.h"
#include "core/sim/ptx/visitors.h"
#include "core/sim/ptx/warpgroup.h"

namespace assay::ptx {

/// What the blocks of a cluster share.
struct ClusterState {
  ClusterGate barrier;
  /// By rank.
  std::vector<BlockState*> blocks;
};

/// A byte of memory, and the block whose memory it is if it is shared.
struct Place {
  ShadowBuffer* buffer = nullptr;
  int64_t offset = 0;
  BlockState* block = nullptr;
};

/// What the warps of a block share.
struct BlockState {
  /// Some threads at a barrier that the whole block must come to.
  struct Awaited {
    Group group;
    const Op* op;
    int thread;
    Cell barrier;
    /// Ops that are known not to follow it.
    std::set<const Op*> elsewhere;
  };

  /// It takes the next rank in the cluster.
  BlockState(Grid& grid, ClusterState& whole, size_t resident)
      : order(grid.machine.timeline, grid.machine.graph),
        memory(grid, resident),
        cluster(whole),
        rank(static_cast<int>(whole.blocks.size())),
        visitors(grid.machine, order),
        delays(grid) {
    cluster.blocks.push_back(this);
    cluster.barrier.add_block(order);
  }

  void start(const Grid& grid, int64_t cluster_index) {
    const int64_t index = grid.block_of(cluster_index, rank);
    order.begin(index, grid.attributes.starts_early,
                cluster.blocks.size() > 1 ? std::optional(cluster_index) : std::nullopt);
    memory.forget_shared();
    if (cluster.blocks.size() > 1) memory.set_owner(index);
    position = grid.launch.grid.position(index);
    visitors.open();
    copies.clear();
    for (PendingWork* work : {&tracked_copies, &bulk_reads, &bulk_writes}) work->clear();
    bulk_groups.clear();
    mbarriers.clear();
    delays.clear();
    warpgroups.clear();
    spare_registers = 0;
  }

  sim::BlockOrder order;
  BlockMemory memory;
  ClusterState& cluster;
  const int rank;
  Dim3 position;
  Visitors visitors;
  Delays delays;
  std::optional<Awaited> awaited;
  sim::AsyncCopies copies;
  /// Those that have been handed to an mbarrier.
  PendingWork tracked_copies;
  /// A bulk copy ends twice: once it has read, and once it has written.
  PendingWork bulk_reads;
  PendingWork bulk_writes;
  /// By thread, how many it has committed.
  std::map<int, int64_t> bulk_groups;
  std::map<std::pair<const ShadowBuffer*, int64_t>, Mbarrier> mbarriers;
  std::map<int, Warpgroup> warpgroups;
  /// What warps have given up by `setmaxnreg`, counted for one lane of each.
  int64_t spare_registers = 0;
  /// Set to end its turn after this round.
  bool gives_way = false;
};

}  // namespace assay::ptx
