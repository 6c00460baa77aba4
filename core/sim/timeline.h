#pragma once

#include <span>

#include "core/kernel/launch.h"

namespace assay::sim {

/// A stretch of one warp's run in which it synchronises with nobody: a tick, which is a multiple of
/// kMostWarps, plus the warp's place in its block. Ticks rise in the order simulated.
using Epoch = uint32_t;

inline constexpr int kMostWarps = device_limits::kThreads / kWarpSize;

constexpr int warp_of(Epoch epoch) { return static_cast<int>(epoch % kMostWarps); }

/// A line of the kernel's source, or 0 for none.
using Site = uint32_t;

inline constexpr int kSiteBits = 24;
inline constexpr Site kMostSites = Site{1} << kSiteBits;

struct SourcePlace {
  /// "softmax.cu:12"
  std::string text;
  /// For a line of an inlined function, that of its call.
  Site caller = 0;
};

/// Hands out ticks, and remembers which block had each.
class Timeline {
 public:
  /// `places` has an item for each Site of the kernel's code, and outlives the timeline.
  void begin_launch(const Launch& launch, std::span<const SourcePlace> places = {});
  /// For a call that is not inlined. What it gives, added to a site of the callee, makes a site
  /// that remembers this call.
  Site sites_called_from(Site call);
  /// The ticks from the one that this gives are that block's, until the next switch.
  Epoch switch_to(int64_t block);
  /// Throws Unavailable when there are none left.
  Epoch tick();

  /// All before it is of earlier launches.
  Epoch launch_start() const { return launch_start_; }
  /// For an epoch of this launch.
  int64_t block_of(Epoch epoch) const;

  /// "thread 3 of block (1, 2)"
  std::string describe(int thread, int64_t block) const;
  /// " at softmax.cu:12", " at sum.cuh:4 (called from softmax.cu:12)", or nothing.
  std::string at(Site site) const;

 private:
  struct Turn {
    Epoch first;
    int64_t block;
  };

  Launch launch_;
  std::span<const SourcePlace> places_;
  std::vector<Site> calls_;
  Epoch now_ = 0;
  Epoch launch_start_ = 0;
  std::vector<Turn> turns_;
};

}  // namespace assay::sim
