#pragma once

#include <bit>
#include <cstdint>

namespace assay::sim {

/// Some of a warp's threads, a bit each.
using Lanes = uint32_t;

inline constexpr Lanes kAllLanes = ~Lanes{0};

constexpr Lanes lane_bit(int lane) { return Lanes{1} << lane; }
constexpr bool has_lane(Lanes lanes, int lane) { return (lanes & lane_bit(lane)) != 0; }
constexpr int first_lane(Lanes lanes) { return std::countr_zero(lanes); }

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
