#pragma once

#include <optional>
#include <vector>

#include "core/sim/access.h"
#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// Remembers every access to one buffer that can still race, and so finds all its races. That is
/// slow, so a buffer gets a log only once its RaceDetector has reported a conflict.
class AccessLog {
 public:
  /// What a plain write stores in one place, if that is defined.
  struct Value {
    uint64_t bits;
    /// Whether floating-point arithmetic went into it.
    bool is_rounded;

    bool operator==(const Value&) const = default;
  };

  /// Earlier accesses by some lanes of one warp, which race with the present one.
  struct Conflict {
    enum Kind : uint8_t {
      read_write,     ///< One of the two only reads.
      same_value,     ///< Both write, and the same bits.
      rounded_value,  ///< Both write, and rounding may be all that sets their values apart.
      other_value,
    };

    Kind kind;
    /// The first of the lanes.
    Racer racer;
    Epoch epoch;
    Lanes lanes;
  };

  AccessLog(int64_t cells, bool is_block_private)
      : lists_(cells), is_block_private_(is_block_private) {}

  /// Adds an access, and gives those that it races with. A read that follows one of several racing
  /// writes sees one of their values in any order, so it does not race with the others.
  std::vector<Conflict> record(Access access, int64_t cell, const Actor& actor,
                               const std::optional<Value>& value);
  /// Drops a place's accesses, once a race among them has been reported.
  void forget(int64_t cell);
  /// A write of this launch, whether or not it is ordered before the actor.
  std::optional<Racer> find_write(int64_t cell, const Actor& actor) const;

 private:
  struct Entry {
    Epoch epoch = 0;
    Lanes lanes = 0;
    Site site = 0;
    /// The index of the next older entry of its list, or 0.
    uint32_t next = 0;
    std::optional<Value> value;
    /// As BlockOrder::meetings_of() had it.
    uint32_t meetings = 0;
    /// As its Actor had it.
    bool observes = false;
    /// Whether no write has given the place a new value since, apart from those that race.
    bool is_current = true;
    /// Its lanes that race with the access that is being recorded.
    Lanes unordered = 0;
  };

  /// For each kind of access, the index of the newest entry.
  using Lists = std::array<uint32_t, kAccessKinds>;

  /// Calls visit(entry), and removes each entry for which it gives false.
  template <class Visit>
  void filter(uint32_t& list, Visit visit);
  static bool has_shared_in(const Entry& read, const Actor& writer);
  void mark_unordered(Access access, Lists& lists, const Actor& actor);
  std::vector<Conflict> conflicts_in(Access access, Lists& lists, const Actor& actor,
                                     const std::optional<Value>& value);
  void supersede(Lists& lists, const std::optional<Value>& value);
  void add(uint32_t& list, const Actor& actor, const std::optional<Value>& value);

  ZeroedArray<Lists> lists_;
  bool is_block_private_;
  std::vector<Entry> entries_{1};
  std::vector<uint32_t> unused_;
};

}  // namespace assay::sim
