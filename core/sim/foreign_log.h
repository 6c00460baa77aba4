#pragma once

#include <vector>

#include "core/sim/access.h"
#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// Finds the races in which at least one access is foreign: made by asynchronous work, or by a
/// thread in another block's shared memory. The other detectors never see those. They know only
/// accesses that happen at one point of a thread's run, to memory that is its own block's or
/// global.
///
/// Asynchronous work moves 16 bytes at a time, so this keeps a list for each such chunk, of all
/// accesses that can still race.
class ForeignLog {
 public:
  /// An earlier access that races with the present one.
  struct Conflict {
    Racer earlier;
    Race::Reason reason;
    /// The bytes that the two have in common lie here.
    int64_t offset;
    int bytes;
    Epoch epoch;
    Lanes lanes;
    bool is_async;
  };

  /// The buffer's first byte lies `start` bytes past an aligned address.
  ForeignLog(int64_t bytes, int64_t start, bool is_shared);

  /// Adds an access, and gives those that it races with.
  std::vector<Conflict> record(Access access, int64_t offset, int bytes, const Actor& actor);
  /// Gives false if the access races with any. It must then be given to record().
  bool try_record(Access access, int64_t offset, int bytes, const Actor& actor) {
    return record(access, offset, bytes, actor, nullptr);
  }
  /// For the next block.
  void clear();

 private:
  static constexpr int kChunkBytes = 16;
  /// Some bytes of a chunk, a bit each.
  using Bytes = uint16_t;

  struct Visit {
    Epoch epoch;
    Lanes lanes;
    Site site;
    Completion::Id completion;
    /// The index of the next older visit of its list, or 0.
    uint32_t next;
    /// The low bits of its index, which are enough to tell it from the blocks that run beside it.
    uint32_t block;
    Bytes bytes;
    Access access;
    Agent agent;

    bool is_foreign() const { return sim::is_foreign(agent, completion); }
  };

  /// The index of the newest visit in each list.
  struct Chunk {
    uint32_t writes;
    uint32_t reads;
    uint32_t updates;

    uint32_t& list_of(Access access) {
      if (access == Access::write) return writes;
      return is_write(access) ? updates : reads;
    }
  };

  /// The lanes of an earlier visit that are not ordered before the present access, and why.
  struct Verdict {
    Lanes lanes = 0;
    Race::Reason reason = Race::unordered;
  };

  /// With no `conflicts` to add to, it stops at the first and gives false.
  bool record(Access access, int64_t offset, int bytes, const Actor& actor,
              std::vector<Conflict>* conflicts);
  bool compare(int64_t chunk, const Visit& present, const Actor& actor,
               std::vector<Conflict>* conflicts);
  Verdict judge(const Visit& earlier, const Actor& actor);
  /// Drops what a write makes irrelevant, since whatever would race with that races with the write.
  void supersede(Chunk& chunk, const Visit& write, const Actor& actor);
  void add(uint32_t& list, Visit visit, const Actor& actor);
  /// A warpgroup's products end in order, so the latest stands for all. Gives false for the first.
  bool add_to_product(uint32_t list, Visit visit);
  /// A thread's latest access stands for its earlier ones to the same bytes. Gives false if it
  /// needs an entry of its own.
  bool add_to_warp(uint32_t& list, const Visit& visit, Epoch oldest);
  void unlink(uint32_t& link);

  int64_t count_;
  int64_t start_;
  bool is_shared_;
  ZeroedArray<Chunk> chunks_;
  std::vector<Visit> visits_{1};
  /// A list of those that are not in use.
  uint32_t unused_ = 0;

  /// The latest work that some lanes were found to follow. Its next chunk will ask the same.
  Completion::Id known_completion_ = 0;
  Epoch known_epoch_ = 0;
  Lanes known_lanes_ = 0;
};

}  // namespace assay::sim
