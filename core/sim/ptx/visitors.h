#pragma once

#include <map>
#include <vector>

#include "core/sim/machine.h"

namespace assay::ptx {

/// Checks that other blocks use a block's shared memory only while it exists: after the block has
/// started, and before its last thread has ended.
class Visitors {
 public:
  Visitors(sim::Machine& machine, sim::BlockOrder& host) : machine_(machine), host_(host) {}

  /// For the next block.
  void open();
  /// Comes before another block's access.
  void admit(sim::Access access, const sim::ShadowBuffer& buffer, int64_t offset,
             const sim::Actor& actor);
  void note_exit(sim::Site site) { exit_ = site; }
  /// For when all the block's threads have ended.
  void close();

 private:
  struct Visit {
    sim::Racer racer;
    sim::Moment moment;
    sim::Completion::Id completion;
    const sim::ShadowBuffer* buffer;
    int64_t offset;
  };

  /// One warp of another block.
  struct Guest {
    sim::Lanes after_start = 0;
    /// The latest of each lane, and all asynchronous ones.
    std::vector<Visit> visits;
    std::vector<Visit> work;
  };

  std::string describe(const Visit& visit) const;
  void report_late(const Visit& visit) const;

  sim::Machine& machine_;
  sim::BlockOrder& host_;
  /// By block and warp.
  std::map<std::pair<int64_t, int>, Guest> guests_;
  sim::Site exit_ = 0;
  bool is_closed_ = false;
};

}  // namespace assay::ptx
