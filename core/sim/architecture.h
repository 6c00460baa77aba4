#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/base/util/integer.h"
#include "core/kernel/launch.h"

namespace assay::sim {

/// The GPU that the simulator stands for. The sizes are in bytes.
struct Architecture {
  /// 90 for sm_90.
  int capability;
  /// A card of that generation, whose processors and memory these are.
  std::array<char, 16> card;
  int processors;
  int threads_per_processor;
  int blocks_per_processor;
  int shared_per_processor;
  /// What is set aside of that for each block.
  int reserved_shared;
  int cache_bytes;
  int64_t memory_bytes;

  /// What a block may have unless its kernel has opted in to more.
  static constexpr int kDefaultShared = 48 * 1024;
  /// In a processor, and so the most for a block.
  static constexpr int kRegisters = 65536;

  static const Architecture& h100();
  /// Null if it is not known.
  static const Architecture* find(int capability);
  /// For "sm_80" or "sm_90a". Throws InputError.
  static const Architecture& named(std::string_view name);

  int most_shared() const { return shared_per_processor - reserved_shared; }
  /// A kernel has to opt in to a cluster that is too large to be portable.
  int most_cluster_blocks(bool allows_large) const {
    if (capability < 90) return 1;
    return allows_large && capability < 120 ? 16 : 8;
  }
  /// The blocks that fit on one processor at once. `registers` are those of a thread.
  int64_t resident_blocks(int64_t threads, int64_t shared_bytes, int64_t registers = 0) const {
    // A processor has four schedulers, each with a quarter of the registers, which it hands to
    // warps in units of 256. Shared memory comes in units of 128 bytes.
    constexpr int64_t kSchedulers = 4;
    const int64_t warps = ceil_div(threads, kWarpSize);
    const int64_t warp_registers = round_up(std::max<int64_t>(registers, 1) * kWarpSize, 256);
    const int64_t shared = round_up(std::max<int64_t>(shared_bytes + reserved_shared, 1), 128);
    return std::min({int64_t{blocks_per_processor}, threads_per_processor / kWarpSize / warps,
                     shared_per_processor / shared,
                     kRegisters / kSchedulers / warp_registers * kSchedulers / warps});
  }
};

}  // namespace assay::sim
