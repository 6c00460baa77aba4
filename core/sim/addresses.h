#pragma once

// Where global memory seems to be. Each buffer has a slot of its own, far from all others, so that
// a stray access can be blamed on the buffer that it strayed from.

#include <cstddef>
#include <cstdint>

namespace assay::sim {

/// An address has its slot in the bits above these.
inline constexpr int kFarBits = 44;
/// The host's own addresses all lie below this, so that no pointer can be taken for both.
inline constexpr uint64_t kLowestFarAddress = uint64_t{1} << 48;
inline constexpr size_t kFarSlots = ((uint64_t{1} << 63) - kLowestFarAddress) >> kFarBits;

constexpr uint64_t far_address(size_t slot) {
  return kLowestFarAddress + ((slot * 2 + 1) << (kFarBits - 1));
}
constexpr size_t far_slot(uint64_t address) { return (address - kLowestFarAddress) >> kFarBits; }

/// Allocations take the even slots, and the variables of modules the odd ones.
constexpr size_t allocation_slot(size_t index) { return 2 * index; }
constexpr size_t variable_slot(size_t index) { return 2 * index + 1; }

}  // namespace assay::sim
