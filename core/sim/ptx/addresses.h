#pragma once

// Where shared, constant and local memory seem to be. As in global memory, each buffer lies far
// from all others.

#include <algorithm>

#include "core/sim/addresses.h"
#include "core/sim/memory.h"

namespace assay::ptx {

using sim::Space;

/// Such an address has 32 bits: the space, a slot, and these.
inline constexpr int kNearBits = 20;
inline constexpr int kSpaceShift = 30;
inline constexpr size_t kNearSlots = (size_t{1} << (kSpaceShift - kNearBits)) - 1;
inline constexpr int64_t kLargestNear = int64_t{1} << (kNearBits - 1);
/// The last is the shared memory of another block of the cluster.
inline constexpr std::array kNearSpaces{Space::shared, Space::constant, Space::local,
                                        Space::shared};
/// Added to such an address, it makes a generic address.
inline constexpr uint64_t kNearWindow = uint64_t{1} << 40;

/// The low 19 bits of a shared address are those that it has on a GPU, since a matrix descriptor is
/// made of them. The next is set, and shows in a descriptor that has taken more.
constexpr uint64_t near_address(Space space, size_t slot) {
  const uint64_t code = std::ranges::find(kNearSpaces, space) - kNearSpaces.begin();
  return code << kSpaceShift | (slot + 1) << kNearBits | uint64_t{1} << (kNearBits - 1);
}

constexpr size_t near_slot(uint64_t address) {
  // A quarter of a slot lies before its buffer.
  return (((address - (1 << (kNearBits - 2))) >> kNearBits) & kNearSlots) - 1;
}

constexpr uint64_t to_generic(uint64_t near) { return kNearWindow + static_cast<uint32_t>(near); }

/// Of a generic address.
constexpr Space space_of(uint64_t address) {
  const uint64_t code = (address - kNearWindow) >> kSpaceShift;
  return code < kNearSpaces.size() ? kNearSpaces[code] : Space::global;
}

/// In the address of another block's shared memory, the slot gives up its top bits to the rank.
inline constexpr int kPeerShift = 26;
inline constexpr size_t kPeerSlots = (size_t{1} << (kPeerShift - kNearBits)) - 1;
inline constexpr int kMostClusterBlocks = 1 << (kSpaceShift - kPeerShift);

// These take a shared address, generic or not, and keep it so.

constexpr bool is_of_peer(uint64_t shared) {
  return static_cast<uint32_t>(shared) >> kSpaceShift == 3;
}
constexpr int peer_of(uint64_t shared) {
  return static_cast<int>((shared >> kPeerShift) % kMostClusterBlocks);
}
constexpr uint64_t in_own_block(uint64_t shared) {
  return is_of_peer(shared) ? shared & ~(uint64_t{UINT32_MAX} >> kPeerShift << kPeerShift) : shared;
}
constexpr uint64_t in_peer(uint64_t shared, uint64_t rank) {
  const uint64_t own = in_own_block(shared);
  // No slot has the address that a rank beyond any cluster gives.
  if (rank >= kMostClusterBlocks) return own | uint64_t{UINT32_MAX} >> kNearBits << kNearBits;
  return own | uint64_t{3} << kSpaceShift | rank << kPeerShift;
}

/// It is the same in every kernel of the module, so one may hand it to another.
constexpr uint64_t function_address(size_t first_number, size_t order) {
  return (uint64_t{1} << 36) + (first_number << 20) + order;
}

}  // namespace assay::ptx
