#include "core/sim/warp_access.h"

namespace assay::sim {
namespace {

uint32_t all_if(bool holds) { return holds ? ~0U : 0; }

/// The first lane of each octet that is wholly among these.
Lanes whole_octets(Lanes lanes) {
  for (const int distance : {4, 2, 1}) lanes &= lanes >> distance;
  return lanes & 0x01010101;
}

}  // namespace

bool WarpAccess::find_pattern(const WarpAddresses& addresses) {
  return vectorized([&] {
    const Row& row = addresses.row;
    const Lanes lanes = addresses.lanes;
    const auto width = static_cast<uint32_t>(addresses.width);
    const uint32_t high = row.high[first_lane(lanes)];
    uint32_t least = UINT32_MAX;
    uint32_t other_highs = 0;
    ASSAY_INDEPENDENT_TRIPS
    for (int lane = 0; lane < kWarpSize; ++lane) {
      masks_[lane] = all_if((lanes & kLaneBits[lane]) != 0);
      least = std::min(least, row.low[lane] | ~masks_[lane]);
      other_highs |= (row.high[lane] ^ high) & masks_[lane];
    }
    uint32_t most = 0;
    uint32_t bits = 0;
    Lanes lowest = 0;
    ASSAY_INDEPENDENT_TRIPS
    for (int lane = 0; lane < kWarpSize; ++lane) {
      offsets_[lane] = (row.low[lane] - least) & masks_[lane];
      most = std::max(most, offsets_[lane]);
      bits |= offsets_[lane];
      lowest |= all_if(offsets_[lane] == 0) & kLaneBits[lane];
    }
    // An octet's first bit says that it is no run, and its second that it is no repeat.
    const EightWords ramp = EightWords{0, 1, 2, 3, 4, 5, 6, 7} * width;
    EightWords breaks{};
    for (int lane = 0; lane < kWarpSize; lane += kOctet) {
      EightWords distances;
      std::memcpy(&distances, &offsets_[lane], sizeof distances);
      distances -= offsets_[lane];
      breaks |= ((distances != ramp) & (1 << lane)) | ((distances != 0) & (2 << lane));
    }
    const Lanes holds = ~any_bits(breaks);
    runs_ = holds & whole_octets(lanes);
    repeats_ = holds >> 1 & whole_octets(lanes);
    lowest_lane_ = first_lane(lowest & lanes);
    width_ = addresses.width;
    span_ = int64_t{most} + width;
    const bool is_sound =
        (bits & (width - 1)) == 0 && most <= INT32_MAX && (other_highs == 0 || !addresses.are_wide);
    lanes_ = is_sound ? lanes : 0;
    return is_sound;
  });
}

WarpAccess WarpAccess::in_copies(int first_thread, int64_t copy_bytes) const {
  WarpAccess moved = *this;
  moved.begin_ += first_thread * copy_bytes;
  moved.span_ += (kWarpSize - 1) * copy_bytes;
  for (int lane = 0; lane < kWarpSize; ++lane)
    moved.offsets_[lane] += static_cast<uint32_t>(lane * copy_bytes);
  moved.runs_ = moved.repeats_ = 0;
  return moved;
}

}  // namespace assay::sim
