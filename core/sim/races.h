#pragma once

#include <optional>

#include "core/sim/block_order.h"
#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// The atomic kinds do not race with each other, unless one is atomic only within its block.
enum class Access : uint8_t { write, read, atomic_read, atomic, block_atomic };

constexpr bool is_write(Access access) {
  return access != Access::read && access != Access::atomic_read;
}

/// An earlier access that nothing orders before the present one.
struct Conflict {
  Access access;
  int thread;
  int64_t block;
  Site site;
};

/// Finds races on one buffer by happens-before, so the order of simulation hides none.
class RaceDetector {
 public:
  /// A buffer that is private to a block cannot race with other blocks.
  RaceDetector(int64_t cells, bool is_block_private)
      : cells_(cells), is_block_private_(is_block_private) {}

  bool has_seen(Access access) const { return (seen_ & bit_of(access)) != 0; }

  /// Nearly always settles the matter. If it gives false, call record().
  [[gnu::always_inline]] bool try_record(Access access, int64_t cell, const Actor& actor) {
    if (!has_seen(access)) return false;
    for (const int kind : EachBit{seen_ & rivals_of(access)}) {
      const History& history = histories_[kind];
      if (!is_plainly_before(history.older[cell], actor) ||
          (history.newer && !is_plainly_before(history.newer[cell], actor)))
        return false;
    }
    remember(access, cell, visit_by(actor), actor);
    return true;
  }
  std::optional<Conflict> record(Access access, int64_t cell, const Actor& actor);
  /// For a write that conflicts with another, but stores the same value. Either writer may then
  /// read it.
  void record_repeat(int64_t cell, const Actor& actor);

 private:
  /// The lanes of one warp that made one kind of access in one epoch.
  struct Visit {
    Epoch epoch;
    Lanes lanes;
    /// The sites and lanes of the first two. Whoever comes next differs from one of them.
    uint32_t first;
    uint32_t second;
  };

  /// Two warps are enough, in the same way, where only barriers order them.
  struct History {
    ZeroedArray<Visit> older;
    /// Unused for writes, each of which comes after the last.
    ZeroedArray<Visit> newer;
  };

  static constexpr uint32_t bit_of(Access access) { return 1U << static_cast<int>(access); }
  static constexpr uint32_t rivals_of(Access access) {
    using enum Access;
    switch (access) {
      case read: return bit_of(write) | bit_of(atomic) | bit_of(block_atomic);
      case atomic_read: return bit_of(write) | bit_of(block_atomic);
      case atomic: return bit_of(write) | bit_of(read) | bit_of(block_atomic);
      default: return ~0U;
    }
  }
  static Visit visit_by(const Actor& actor) {
    return {actor.epoch, lane_bit(actor.lane()), actor.site * kWarpSize + actor.lane()};
  }
  static void add_to(Visit& visit, const Visit& more) {
    if (visit.second == 0 && visit.lanes != more.lanes) visit.second = more.first;
    visit.lanes |= more.lanes;
  }

  bool is_past(const Visit& visit, const Actor& actor) const {
    return visit.epoch < actor.barrier && (is_block_private_ || visit.epoch >= actor.turn_start ||
                                           visit.epoch < actor.launch_start);
  }
  bool is_plainly_before(const Visit& visit, const Actor& actor) const {
    return is_past(visit, actor) ||
           (visit.epoch == actor.epoch && visit.lanes == lane_bit(actor.lane()));
  }

  [[gnu::always_inline]] void remember(Access access, int64_t cell, const Visit& visit,
                                       const Actor& actor) {
    const History& history = histories_[static_cast<size_t>(access)];
    Visit* slot = &history.older[cell];
    if (access == Access::write) {
      *slot = visit;
      return;
    }
    if (slot->epoch != visit.epoch && !is_past(*slot, actor)) {
      Visit& newer = history.newer[cell];
      // A warp's later visit takes the place of its earlier one, sooner than of another warp's.
      const bool is_own =
          slot->epoch >= actor.turn_start && warp_of(slot->epoch ^ visit.epoch) == 0;
      if (!is_own || is_past(newer, actor) || warp_of(newer.epoch ^ visit.epoch) == 0)
        slot = &newer;
    }
    if (slot->epoch == visit.epoch) {
      add_to(*slot, visit);
    } else {
      *slot = visit;
    }
  }

  void start_history(Access access);
  std::optional<Conflict> find_conflict(Access earlier, Visit& visit, Access access,
                                        const Actor& actor) const;

  int64_t cells_;
  bool is_block_private_;
  /// The kinds of access that have a history.
  uint32_t seen_ = 0;
  std::array<History, 5> histories_;
};

}  // namespace assay::sim
