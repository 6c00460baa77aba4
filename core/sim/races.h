#pragma once

#include <optional>

#include "core/sim/block_order.h"
#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// The atomic kinds do not race with each other, unless one is atomic only within its block.
enum class Access : uint8_t { write, read, atomic_read, block_atomic_read, atomic, block_atomic };

constexpr bool is_write(Access access) {
  return access == Access::write || access >= Access::atomic;
}

/// An earlier access that nothing orders before the present one.
struct Conflict {
  Access access;
  int thread;
  int64_t block;
  Site site;
};

/// The lanes of one warp that made one kind of access to a place in one epoch.
struct Visit {
  Epoch epoch;
  Lanes lanes;
  /// The sites and lanes of the first two. Whoever comes next differs from one of them.
  uint32_t first;
  uint32_t second;

  static Visit by(const Actor& actor, Lanes lanes) {
    const auto mark = [&](Lanes among) {
      return among == 0 ? 0 : actor.site * kWarpSize + first_lane(among);
    };
    return {actor.epoch, lanes, mark(lanes), mark(lanes & (lanes - 1))};
  }
  void add(const Visit& more) {
    if (second == 0)
      second = (lanes & lane_bit(static_cast<int>(more.first % kWarpSize))) == 0 ? more.first
                                                                                 : more.second;
    lanes |= more.lanes;
  }
};

/// What one warp can tell of an earlier visit at a glance.
class Hindsight {
 public:
  Hindsight(const Actor& actor, bool is_block_private)
      : barrier_(actor.barrier),
        turn_start_(actor.turn_start),
        floor_(is_block_private ? actor.barrier : actor.launch_start) {}

  /// Whether it is before the whole block.
  bool is_past(const Visit& visit) const {
    return visit.epoch < floor_ || (visit.epoch < barrier_ && visit.epoch >= turn_start_);
  }
  bool is_before(const Visit& visit, const Visit& present) const {
    return is_past(visit) ||
           (visit.epoch == present.epoch && std::has_single_bit(visit.lanes | present.lanes));
  }

  /// Of the visits that do not race with each other, two are kept. Where only barriers order
  /// warps that is enough, as a later one differs from at least one of them.
  [[gnu::always_inline]] void keep(const Visit& visit, Visit& older, Visit& newer) const {
    Visit* slot = &older;
    if (older.epoch != visit.epoch && !is_past(older)) {
      // A warp's later visit takes the place of its earlier one, sooner than of another warp's.
      const bool is_own = older.epoch >= turn_start_ && warp_of(older.epoch ^ visit.epoch) == 0;
      if (!is_own || is_past(newer) || warp_of(newer.epoch ^ visit.epoch) == 0) slot = &newer;
    }
    if (slot->epoch == visit.epoch) {
      slot->add(visit);
    } else {
      *slot = visit;
    }
  }

 private:
  Epoch barrier_;
  Epoch turn_start_;
  Epoch floor_;
};

/// Finds races on one buffer by happens-before, so the order of simulation hides none.
class RaceDetector {
 public:
  /// For many plain reads by one warp, of a buffer that has seen only plain accesses.
  struct Reads {
    Hindsight hindsight;
    const Visit* writes;
    Visit* older;
    Visit* newer;

    /// If it gives false, call record().
    [[gnu::always_inline]] bool try_record(int64_t cell, const Visit& visit) const {
      if (!hindsight.is_before(writes[cell], visit)) return false;
      hindsight.keep(visit, older[cell], newer[cell]);
      return true;
    }
  };

  /// A buffer that is private to a block cannot race with other blocks.
  RaceDetector(int64_t cells, bool is_block_private)
      : cells_(cells), is_block_private_(is_block_private) {}

  bool has_seen(Access access) const { return (seen_ & bit_of(access)) != 0; }

  std::optional<Reads> reads_by(const Actor& actor) const {
    if (seen_ != (bit_of(Access::read) | bit_of(Access::write))) return std::nullopt;
    const History& reads = history_of(Access::read);
    return Reads{{actor, is_block_private_},
                 history_of(Access::write).older.data(),
                 reads.older.data(),
                 reads.newer.data()};
  }

  /// Nearly always settles the matter. If it gives false, call record().
  [[gnu::always_inline]] bool try_record(Access access, int64_t cell, const Actor& actor) {
    if (!has_seen(access)) return false;
    const Hindsight hindsight(actor, is_block_private_);
    const Visit visit = Visit::by(actor, lane_bit(actor.lane()));
    for (const int kind : EachBit{seen_ & rivals_of(access)}) {
      const History& history = histories_[kind];
      if (!hindsight.is_before(history.older[cell], visit) ||
          (history.newer && !hindsight.is_before(history.newer[cell], visit)))
        return false;
    }
    remember(access, cell, visit, hindsight);
    return true;
  }
  std::optional<Conflict> record(Access access, int64_t cell, const Actor& actor);
  /// For a write that conflicts with another, but stores the same value. Either writer may then
  /// read it.
  void record_repeat(int64_t cell, const Actor& actor);
  /// One of this launch, whether or not it is ordered before the present.
  std::optional<Conflict> find_write(int64_t cell, const Timeline& timeline) const;

 private:
  struct History {
    ZeroedArray<Visit> older;
    /// Unused for writes, each of which comes after the last.
    ZeroedArray<Visit> newer;
  };

  static constexpr uint32_t bit_of(Access access) { return 1U << static_cast<int>(access); }
  static constexpr uint32_t rivals_of(Access access) {
    using enum Access;
    switch (access) {
      case read:
      case block_atomic_read: return bit_of(write) | bit_of(atomic) | bit_of(block_atomic);
      case atomic_read: return bit_of(write) | bit_of(block_atomic);
      case atomic: return bit_of(write) | bit_of(read) | bit_of(block_atomic);
      default: return ~0U;
    }
  }

  const History& history_of(Access access) const { return histories_[static_cast<size_t>(access)]; }

  [[gnu::always_inline]] void remember(Access access, int64_t cell, const Visit& visit,
                                       const Hindsight& hindsight) {
    const History& history = history_of(access);
    if (access == Access::write) {
      history.older[cell] = visit;
    } else {
      hindsight.keep(visit, history.older[cell], history.newer[cell]);
    }
  }

  void start_history(Access access);
  std::optional<Conflict> find_conflict(Access earlier, Visit& visit, Access access,
                                        const Actor& actor) const;

  int64_t cells_;
  bool is_block_private_;
  /// The kinds of access that have a history.
  uint32_t seen_ = 0;
  std::array<History, 6> histories_;
};

}  // namespace assay::sim
