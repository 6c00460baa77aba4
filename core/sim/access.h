#pragma once

// The kinds of memory access, and which of them can race with each other.

#include "core/base/util/enum_names.h"
#include "core/sim/block_order.h"

namespace assay::sim {

/// The atomic kinds do not race with each other, unless one is atomic only within its block.
enum class Access : uint8_t { write, read, atomic_read, block_atomic_read, atomic, block_atomic };

inline constexpr int kAccessKinds = 6;

constexpr bool is_write(Access access) {
  return access == Access::write || access >= Access::atomic;
}
constexpr bool is_atomic(Access access) { return access >= Access::atomic_read; }

/// "reads", "atomically updates". The ids of known findings depend on these words.
inline std::string_view verb_of(Access access) {
  static constexpr auto kVerbs =
      enum_names<Access>("writes", "reads", "atomically reads", "reads, with block scope,",
                         "atomically updates", "updates, with block scope,");
  return kVerbs[access];
}

constexpr uint32_t bit_of(Access access) { return 1U << static_cast<int>(access); }

/// The kinds that can race with this one, a bit each.
constexpr uint32_t conflicting_kinds(Access access) {
  using enum Access;
  switch (access) {
    case read:
    case block_atomic_read: return bit_of(write) | bit_of(atomic) | bit_of(block_atomic);
    case atomic_read: return bit_of(write) | bit_of(block_atomic);
    case atomic:
      return bit_of(write) | bit_of(read) | bit_of(block_atomic_read) | bit_of(block_atomic);
    default: return ~0U;
  }
}

/// One of the two accesses of a race.
struct Racer {
  Access access;
  int thread;
  int64_t block;
  Site site;
  Agent agent = Agent::thread;

  static Racer of(Access access, const Actor& actor) {
    return {access, actor.thread, actor.order->block(), actor.site, actor.agent};
  }
  /// "thread 0 of block 1", "a bulk copy by thread 0 of block 1"
  std::string describe(const Launch& launch) const {
    static constexpr auto kAgents =
        enum_names<Agent>("", "a cp.async by ", "", "an asynchronous store by ", "a bulk copy by ",
                          "a wgmma by ", "a tensor copy by ");
    return std::string(kAgents[agent]) + describe_thread(launch, thread, block);
  }
};

/// Two accesses to one place that nothing orders. They are named in the order simulated.
struct Race {
  enum Reason : uint8_t {
    unordered,
    /// The later one is a load through the read-only cache, which no barrier can order.
    noncoherent,
    /// The earlier one is asynchronous, and may not have ended.
    unawaited,
    /// The earlier one is an ordinary write, and no proxy fence follows it.
    unfenced,
  };

  /// The ShadowBuffer, and the byte in it.
  size_t buffer;
  int64_t offset;
  Racer earlier;
  Racer later;
  Reason reason = unordered;
  /// For shared memory in a cluster: the block whose memory it is.
  std::optional<int64_t> owner;
};

}  // namespace assay::sim
