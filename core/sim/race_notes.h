#pragma once

// A race is a fault only if it can change what a kernel does, and that may be known only after the
// launch has passed it. Simulation is deterministic, so the launch is undone, and starts again with
// what it has learnt.

#include <map>
#include <set>
#include <string>
#include <utility>

#include "core/sim/access.h"
#include "core/sim/taint.h"

namespace assay::sim {

/// Thrown to start a launch again, because its RaceNotes have changed.
struct Restart : std::exception {};

/// A restart that only a short cut has caused. The attempt's steps are not counted, so that no
/// verdict depends on whether a short cut was tried.
struct Retry : Restart {};

/// Thrown where blocks that run side by side might not do what they would one after another.
struct NeedsOrder : Retry {};

/// What watches a buffer for races. Each is slower than the one before, and can tell more.
enum class Scrutiny : uint8_t { screen, detector, log };

/// What the attempts at one launch have learnt about its races. An epoch here counts from the start
/// of its attempt.
class RaceNotes {
 public:
  /// The races of earlier launches are kept only if some value in memory may still stem from one.
  void begin_launch(const Launch& launch, bool keeps_races);

  /// For the buffers of this name.
  Scrutiny scrutiny_of(const std::string& name) const {
    const auto found = scrutiny_.find(name);
    return found == scrutiny_.end() ? Scrutiny::screen : found->second;
  }
  [[noreturn]] void restart_with(Scrutiny scrutiny, const std::string& name);
  bool has_logs() const;
  /// Whether the buffers of this name need a ForeignLog.
  bool has_foreign_accesses(const std::string& name) const { return foreign_.contains(name); }
  [[noreturn]] void restart_for_foreign_accesses(const std::string& name);
  /// For blocks of this launch that run on another thread.
  RaceNotes fork() const;

  /// Notes that these lanes' reads of a place in one epoch race with a write. From now on, what
  /// they read is undefined. There is room for about a million notes. Those are still followed once
  /// it is full, as one of them may well reach a result. Throws Restart.
  void add_racing_reads(const Race& race, Epoch epoch, Lanes lanes);
  bool has_dropped_reads() const { return has_dropped_reads_; }
  /// Throws Abandoned if so.
  void require_all_reads() const;
  /// For the value that the reader gets from a place. It is unset unless that read is noted.
  Taint taint_of_read(size_t buffer, int64_t offset, const Actor& reader) const;
  /// The race that a taint from above stands for.
  Race race_behind(const Taint& taint) const;
  const Launch& launch_behind(const Taint& taint) const {
    return std::prev(launches_.upper_bound(taint.place))->second;
  }
  bool has_racing_reads() const { return !reads_.empty(); }
  bool has_races() const { return !races_.empty(); }
  /// Whether, since the last call, a read was noted only after its value had been used.
  bool take_late_reads() { return std::exchange(has_late_reads_, false); }

 private:
  struct Reads {
    Lanes lanes;
    /// An index in `races_`.
    uint32_t race;
  };

  std::map<std::string, Scrutiny> scrutiny_;
  std::set<std::string> foreign_;
  /// By buffer, offset and epoch.
  std::multimap<std::tuple<size_t, int64_t, Epoch>, Reads> reads_;
  std::vector<Race> races_;
  /// By the index of its first race.
  std::map<int64_t, Launch> launches_;
  bool has_late_reads_ = false;
  bool has_dropped_reads_ = false;
};

}  // namespace assay::sim
