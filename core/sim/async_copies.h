#pragma once

#include <array>
#include <map>
#include <vector>

#include "core/sim/memory.h"

namespace assay::sim {

/// The copies into shared memory that a block's threads have started. One may happen at any moment
/// until it is awaited, so it counts as a read and a write both then and at its start, and is
/// undefined in between. It stays so if, in between, either end is given another value. Everything
/// throws Fault.
class AsyncCopies {
 public:
  struct End {
    ShadowBuffer* buffer = nullptr;
    int64_t offset = 0;
  };

  /// Of `bytes`, those after the first `read_bytes` are zeros.
  void start(const Actor& actor, End to, End from, int bytes, int read_bytes);
  /// Makes a group of the thread's latest copies.
  void commit(int thread) { ++queue_of(thread).groups; }
  /// How many it has made.
  int64_t groups_of(int thread) { return queue_of(thread).groups; }
  /// That of its latest copy which has not landed.
  std::optional<int64_t> latest_group_of(int thread) {
    const std::vector<Copy>& copies = queue_of(thread).copies;
    return copies.empty() ? std::nullopt : std::optional(copies.back().group);
  }
  /// Lands all the thread's groups but the latest `pending`.
  void await(Actor actor, int64_t pending);
  /// For copies that an mbarrier tracks. It lands all the thread's copies now, but only those who
  /// have waited for the actor's completion may use them.
  void hand_over(Actor actor);
  void clear();

 private:
  static constexpr int kWordBytes = 4;

  /// A word of shared memory, and the copies that are on their way to it.
  struct Target {
    int copies = 0;
    uint32_t bits = 0;
    /// Whether they bring different values, which may land in either order.
    bool is_contested = false;
  };

  /// A copy, or one word of a copy that needs a closer look.
  struct Copy {
    End to;
    End from;
    int bytes;
    /// Of those, and how many at a time.
    int read_bytes;
    int piece;
    Site site;
    /// The first word's.
    Target* target;
    int64_t group;
    std::array<uint64_t, 2> bits{};
    Undefined undefined;

    uint32_t word(int index) const {
      return static_cast<uint32_t>(bits[index / 2] >> index % 2 * 32);
    }
    Copy word_at(int first) const;
    /// For a whole copy. Gives false if it has to go a word at a time.
    bool try_read(const Actor& actor);
    // For a word.
    void read(const Actor& actor);
    /// Whether a store has changed either end since the copy started. It reads the source again.
    bool is_overtaken(const Actor& actor);
  };

  struct Queue {
    std::vector<Copy> copies;
    int64_t groups = 0;
  };

  void enqueue(Copy copy, const Actor& actor);
  static void land(const Copy& copy, Actor actor);
  static bool try_land_whole(const Copy& copy, const Actor& actor);
  Queue& queue_of(int thread) {
    if (std::cmp_greater_equal(thread, threads_.size())) threads_.resize(thread + 1);
    return threads_[thread];
  }

  std::vector<Queue> threads_;
  std::map<const ShadowBuffer*, std::vector<Target>> targets_;
};

}  // namespace assay::sim
