#pragma once

#include <optional>

#include "core/sim/access.h"
#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// The lanes of one warp that made one kind of access to a place in one epoch.
struct ShadowCell {
  /// A bit of `first`. It says that other visits, which may still matter, had to be forgotten.
  static constexpr uint32_t kHidesMore = kMostSites * kWarpSize;

  Epoch epoch;
  Lanes lanes;
  /// The sites and lanes of the first two. Whoever comes next differs from one of them.
  uint32_t first;
  uint32_t second;

  static ShadowCell by(const Actor& actor, Lanes lanes) {
    const auto mark = [&](Lanes among) {
      return among == 0 ? 0 : actor.site * kWarpSize + first_lane(among);
    };
    return {actor.epoch, lanes, mark(lanes), mark(lanes & (lanes - 1))};
  }
  void add(const ShadowCell& more) {
    if (second == 0)
      second = (lanes & lane_bit(static_cast<int>(more.first % kWarpSize))) == 0 ? more.first
                                                                                 : more.second;
    lanes |= more.lanes;
  }
  bool hides_more() const { return (first & kHidesMore) != 0; }
};

/// What one warp can tell of an earlier visit at a glance.
class HappensBefore {
 public:
  HappensBefore(const Actor& actor, bool is_block_private)
      : barrier_(actor.barrier),
        turn_start_(actor.turn_start),
        floor_(is_block_private ? actor.barrier : actor.launch_start) {}

  /// Whether it is before every thread that can still reach the place.
  bool is_settled(const ShadowCell& visit) const { return visit.epoch < floor_; }
  /// Whether it is before the whole block.
  bool is_past(const ShadowCell& visit) const {
    return is_settled(visit) || (visit.epoch < barrier_ && visit.epoch >= turn_start_);
  }
  bool is_before(const ShadowCell& visit, const ShadowCell& present) const {
    return is_past(visit) ||
           (visit.epoch == present.epoch && std::has_single_bit(visit.lanes | present.lanes));
  }

  /// Of the visits that do not race with each other, the oldest and the newest are kept.
  [[gnu::always_inline]] void keep(const ShadowCell& visit, ShadowCell& older,
                                   ShadowCell& newer) const {
    if (older.epoch == visit.epoch) {
      older.add(visit);
    } else if (is_past(older)) {
      older = visit;
    } else if (newer.epoch == visit.epoch) {
      newer.add(visit);
    } else {
      older.first |= is_settled(newer) ? 0 : ShadowCell::kHidesMore;
      newer = visit;
    }
  }

 private:
  Epoch barrier_;
  Epoch turn_start_;
  Epoch floor_;
};

/// Watches one buffer for races by happens-before, so the order of simulation hides none. It is
/// fast because it keeps only a few visits for each place, and it reports a conflict wherever those
/// few do not rule out a race. Where only whole-block barriers order threads, every conflict is a
/// race. Elsewhere an AccessLog has to decide.
class RaceDetector {
 public:
  /// For many plain reads by one warp, of a buffer that has seen only plain accesses.
  struct Reads {
    HappensBefore order;
    const ShadowCell* writes;
    ShadowCell* older;
    ShadowCell* newer;

    /// If it gives false, call record().
    [[gnu::always_inline]] bool try_record(int64_t cell, const ShadowCell& visit) const {
      if (!order.is_before(writes[cell], visit)) return false;
      order.keep(visit, older[cell], newer[cell]);
      return true;
    }
  };

  /// An earlier access that may race with the present one.
  struct Conflict {
    Racer earlier;
    /// Whether both are writes of one value, and nothing else is in the way. That is harmless.
    bool is_repeat = false;
  };

  /// A buffer that is private to a block cannot race with other blocks.
  RaceDetector(int64_t cells, bool is_block_private)
      : cells_(cells), is_block_private_(is_block_private) {}

  std::optional<Reads> reads_by(const Actor& actor) const {
    if ((seen_ & ~(1U << kRepeatedWrites)) != (bit_of(Access::read) | bit_of(Access::write)))
      return std::nullopt;
    const History& reads = history_of(Access::read);
    return Reads{{actor, is_block_private_},
                 history_of(Access::write).older.data(),
                 reads.older.data(),
                 reads.newer.data()};
  }

  /// Nearly always settles the matter. If it gives false, call record().
  [[gnu::always_inline]] bool try_record(Access access, int64_t cell, const Actor& actor) {
    if ((seen_ & bit_of(access)) == 0) return false;
    const HappensBefore order(actor, is_block_private_);
    const ShadowCell visit = ShadowCell::by(actor, lane_bit(actor.lane()));
    for (const int kind : EachBit{histories_against(access)}) {
      const History& history = histories_[kind];
      if (!order.is_before(history.older[cell], visit) ||
          (history.newer && !order.is_before(history.newer[cell], visit)))
        return false;
    }
    remember(access, cell, visit, order);
    return true;
  }
  /// `keeps_value` is for a plain write of the value that the place already holds.
  std::optional<Conflict> record(Access access, int64_t cell, const Actor& actor, bool keeps_value);
  /// Whether this launch has written the place, in any way.
  bool is_written(int64_t cell, const Actor& actor) const;

 private:
  struct History {
    ZeroedArray<ShadowCell> older;
    /// Unused for writes, each of which comes after the last or stores the same value.
    ZeroedArray<ShadowCell> newer;
  };

  /// There is a history for each kind of access, and this one for the writes that another warp
  /// has repeated. Those stand only in the way of a write that changes the value.
  static constexpr int kRepeatedWrites = kAccessKinds;

  const History& history_of(Access access) const { return histories_[static_cast<size_t>(access)]; }
  uint32_t histories_against(Access access) const {
    return seen_ & (conflicting_kinds(access) | (is_write(access) ? 1U << kRepeatedWrites : 0));
  }

  [[gnu::always_inline]] void remember(Access access, int64_t cell, ShadowCell visit,
                                       const HappensBefore& order) {
    const History& history = history_of(access);
    if (access == Access::write) {
      if (!order.is_settled(history.older[cell])) visit.first |= ShadowCell::kHidesMore;
      history.older[cell] = visit;
    } else {
      order.keep(visit, history.older[cell], history.newer[cell]);
    }
  }

  void start_history(int kind);
  std::optional<Racer> find_conflict(uint32_t kinds, Access access, int64_t cell,
                                     const Actor& actor) const;
  std::optional<Racer> find_conflict(Access earlier, const ShadowCell& visit, Access access,
                                     const Actor& actor) const;
  void record_write(int64_t cell, const Actor& actor);
  void record_repeat(int64_t cell, const Actor& actor);

  int64_t cells_;
  bool is_block_private_;
  /// The histories that have been started, a bit each.
  uint32_t seen_ = 0;
  std::array<History, kAccessKinds + 1> histories_;
};

}  // namespace assay::sim
