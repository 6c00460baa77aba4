#pragma once

// How a compiled CPU kernel is called. Its threads are resumable: each runs until it finishes or
// meets a barrier or shuffle, saves what it needs in its frame, and goes on from there next time.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace assay::codegen {

inline constexpr int kBoxWords = 8;

struct BlockContext {
  /// A buffer's address or a scalar's bits, for each parameter.
  const uint64_t* arguments;
  std::byte* shared;
  /// One frame for each thread. A frame starts with an i32 that must be 0 before the first call.
  std::byte* frames;
  /// Up to kBoxWords for each thread of the warp that is running. A shuffle writes to the outbox
  /// and stops; the caller swaps the boxes; the shuffle goes on by reading the inbox. So do matrix
  /// operations.
  uint32_t* inbox;
  uint32_t* outbox;
  std::array<int32_t, 3> block;
  std::array<int32_t, 3> grid;
};

/// Why threads stopped, as bits. Finishing sets none.
inline constexpr uint32_t kAtBarrier = 1;
inline constexpr uint32_t kAtShuffle = 2;

/// Runs the threads [first, end) of one block. Exported under the kernel's name.
using RunThreads = uint32_t (*)(const BlockContext* context, int32_t first, int32_t end);

/// Names an exported int64_t: the size of a frame, which is 0 if threads never stop early.
inline std::string frame_bytes_symbol(const std::string& kernel_name) {
  return kernel_name + "_frame_bytes";
}

}  // namespace assay::codegen
