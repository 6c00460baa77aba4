#pragma once

#include <algorithm>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "core/sim/row.h"

namespace assay::sim {

/// Where a warp's lanes are about to access a buffer.
struct WarpAddresses {
  const Row& row;
  /// Whether the high words count.
  bool are_wide;
  /// At least one is active.
  Lanes lanes;
  /// The bytes that each lane accesses. It is a power of two, and the same each time.
  int width;
  /// Added to a low word, the first gives an address that must be aligned to the width, and the
  /// second an offset in the buffer.
  uint32_t displacement;
  int64_t shift;
};

template <int Count>
using Constant = std::integral_constant<int, Count>;

/// The places in one buffer that a warp's lanes access with one instruction. Most lie side by side,
/// or are all one, so they are checked and moved eight lanes at a time. An instruction mostly has
/// the same pattern of places every time, so it pays to keep one of these for each.
class WarpAccess {
 public:
  static constexpr int kOctet = 8;

  /// Gives false if an address is misaligned, or they lie gigabytes apart.
  bool set(const WarpAddresses& addresses);
  /// For local memory, where each thread has a copy of the buffer.
  WarpAccess in_copies(int first_thread, int64_t copy_bytes) const;

  Lanes lanes() const { return lanes_; }
  int width() const { return width_; }
  /// The bytes from the lowest place to the end of the highest. They may be outside the buffer.
  int64_t begin() const { return begin_; }
  int64_t end() const { return begin_ + span_; }
  /// From begin(), for an active lane.
  uint32_t offset(int lane) const { return offsets_[lane]; }

  /// Calls run(first lane, Constant) for 8 lanes whose places follow one another, or for one lane,
  /// and repeat(first lane) for 8 that have one place.
  template <class Run, class Repeat>
  void visit(Run run, Repeat repeat) const {
    if (runs_ == kOctets) {
#pragma GCC unroll 4
      for (int lane = 0; lane < kWarpSize; lane += kOctet) run(lane, Constant<kOctet>());
      return;
    }
    for (const int lane : EachBit{runs_}) run(lane, Constant<kOctet>());
    for (const int lane : EachBit{repeats_}) repeat(lane);
    for (const int lane : EachBit{lanes_ & ~((runs_ | repeats_) * 0xff)}) run(lane, Constant<1>());
  }
  /// The same, where one lane may stand for all that repeat its place.
  template <class Run>
  void visit(Run run) const {
    visit(run, [&](int lane) { run(lane, Constant<1>()); });
  }

 private:
  /// The first lane of each.
  static constexpr Lanes kOctets = 0x01010101;

  bool has_same_pattern(const WarpAddresses& addresses) const;
  [[gnu::noinline]] bool find_pattern(const WarpAddresses& addresses);

  alignas(32) Words offsets_{};
  /// All ones for each active lane.
  alignas(32) Words masks_{};
  int64_t begin_ = 0;
  int64_t span_ = 0;
  Lanes lanes_ = 0;
  int width_ = 0;
  /// One that has the lowest place.
  int lowest_lane_ = 0;
  /// The first lane of each octet whose places follow one another, or are the same.
  Lanes runs_ = 0;
  Lanes repeats_ = 0;
};

inline bool WarpAccess::has_same_pattern(const WarpAddresses& addresses) const {
  const Row& row = addresses.row;
  EightWords differences{};
#pragma GCC unroll 4
  for (int lane = 0; lane < kWarpSize; lane += kOctet) {
    EightWords low;
    EightWords offsets;
    EightWords masks;
    std::memcpy(&low, &row.low[lane], sizeof low);
    std::memcpy(&offsets, &offsets_[lane], sizeof offsets);
    std::memcpy(&masks, &masks_[lane], sizeof masks);
    differences |= ((low - row.low[lowest_lane_]) ^ offsets) & masks;
    if (!addresses.are_wide) continue;
    EightWords high;
    std::memcpy(&high, &row.high[lane], sizeof high);
    differences |= (high ^ row.high[lowest_lane_]) & masks;
  }
  return addresses.lanes == lanes_ && any_bits(differences) == 0;
}

inline bool WarpAccess::set(const WarpAddresses& addresses) {
  if (!has_same_pattern(addresses) && !find_pattern(addresses)) return false;
  const uint32_t least = addresses.row.low[lowest_lane_];
  begin_ = static_cast<int64_t>(least + static_cast<uint64_t>(addresses.shift));
  // Places that end further on have wrapped round.
  return ((least + addresses.displacement) & (width_ - 1)) == 0 && least + span_ <= int64_t{1}
                                                                                        << 32;
}

/// What lies at a place that need not be aligned.
template <class Word>
Word word_at(const void* place) {
  Word word;
  std::memcpy(&word, place, sizeof word);
  return word;
}

/// The unsigned integer of that many bytes. For 16, it is a vector of two.
template <int Bytes>
using Unsigned = std::tuple_element_t<std::countr_zero(unsigned{Bytes}),
                                      std::tuple<uint8_t, uint16_t, uint32_t, uint64_t, TwoCells>>;

}  // namespace assay::sim
