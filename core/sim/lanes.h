#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "core/kernel/launch.h"

namespace assay::sim {

/// Some of a warp's threads, a bit each.
using Lanes = uint32_t;

inline constexpr Lanes kAllLanes = ~Lanes{0};

constexpr Lanes lane_bit(int lane) { return Lanes{1} << lane; }
constexpr bool has_lane(Lanes lanes, int lane) { return (lanes & lane_bit(lane)) != 0; }
constexpr int first_lane(Lanes lanes) { return std::countr_zero(lanes); }
constexpr int last_lane(Lanes lanes) { return kWarpSize - 1 - std::countl_zero(lanes | 1); }
/// Without the instruction for it, popcount is slow.
constexpr int count_lanes(Lanes lanes) {
  return lanes == kAllLanes ? kWarpSize : std::popcount(lanes);
}

/// 32 bits for each lane.
using Words = std::array<uint32_t, kWarpSize>;

/// Each lane's own bit. A loop that reads it here needs no shifts.
inline constexpr Words kLaneBits = [] {
  Words bits{};
  for (int lane = 0; lane < kWarpSize; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

/// For a loop over the positions of the bits that are set, lowest first.
struct EachBit {
  uint32_t bits;

  int operator*() const { return std::countr_zero(bits); }
  void operator++() { bits &= bits - 1; }
  bool operator==(const EachBit&) const = default;
  EachBit begin() const { return *this; }
  static EachBit end() { return {0}; }
};

}  // namespace assay::sim
