#pragma once

// A race is a fault only if it can change what a kernel does, and that may be known only after the
// run has passed it. Simulation is deterministic, so the run starts again with what it has learnt.

#include <map>
#include <set>
#include <string>
#include <utility>

#include "core/sim/access.h"
#include "core/sim/taint.h"

namespace assay::sim {

/// Thrown to start a run again, because its RaceNotes have changed.
struct Restart : std::exception {};

/// What the attempts at one run have learnt about its races.
class RaceNotes {
 public:
  /// Whether the buffers of this name need an AccessLog.
  bool needs_log(const std::string& name) const { return logged_.contains(name); }
  [[noreturn]] void restart_with_log(const std::string& name);

  /// Notes that these lanes' reads of a place in one epoch race with a write. From now on, what
  /// they read is undefined. Throws Restart or Abandoned if there are too many such reads.
  void add_racing_reads(const Race& race, Epoch epoch, Lanes lanes);
  /// For the value that the reader gets from a place. It is unset unless that read is noted.
  Taint taint_of_read(size_t buffer, int64_t offset, const Actor& reader) const;
  /// The race that a taint from above stands for.
  Race race_behind(const Taint& taint) const;
  bool has_racing_reads() const { return !races_.empty(); }
  /// Whether, since the last call, a read was noted only after its value had been used.
  bool take_late_reads() { return std::exchange(has_late_reads_, false); }

 private:
  struct Reads {
    Lanes lanes;
    /// An index in `races_`.
    uint32_t race;
  };

  std::set<std::string> logged_;
  /// By buffer, offset and epoch.
  std::multimap<std::tuple<size_t, int64_t, Epoch>, Reads> reads_;
  std::vector<Race> races_;
  bool has_late_reads_ = false;
};

}  // namespace assay::sim
