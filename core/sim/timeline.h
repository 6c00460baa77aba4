#pragma once

#include <map>
#include <span>

#include "core/kernel/launch.h"

namespace assay::sim {

/// A stretch of one warp's run in which it synchronises with nobody: a tick, which is a multiple of
/// kMostWarps, plus the warp's place in its block. Ticks rise in the order simulated.
using Epoch = uint32_t;

inline constexpr int kMostWarps = device_limits::kThreads / kWarpSize;
/// The warps of a warpgroup, which run a `wgmma` together.
inline constexpr int kWarpsInGroup = 4;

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

/// "block (1, 2)"
std::string describe_block(const Launch& launch, int64_t block);
/// "thread 3 of block (1, 2)"
std::string describe_thread(const Launch& launch, int thread, int64_t block);

/// Hands out ticks and sites, and remembers which block had each tick.
class Timeline {
 public:
  void begin_launch(const Launch& launch);
  /// Between launches: starts the ticks again if half are spent, and gives whether it did.
  bool rewind_if_late();
  /// Numbers the lines of some code apart from all others, so that a later launch can name them.
  /// What it gives is added to the code's own sites. `places` has an item for each of those, and
  /// outlives the timeline. For a function that is not inlined, the sites remember its `call`.
  Site number_sites(std::span<const SourcePlace> places, Site call = 0);
  /// The ticks from the one that this gives are that block's, until the next switch.
  Epoch switch_to(int64_t block);
  /// Throws Unavailable when there are none left.
  Epoch tick() { return skip(kMostWarps); }
  /// For ticks that a copy of this timeline has given.
  Epoch skip(Epoch epochs);
  Epoch now() const { return now_; }
  size_t site_ranges() const { return sites_.size(); }

  /// All before it is of earlier launches.
  Epoch launch_start() const { return launch_start_; }
  /// For an epoch of this launch.
  int64_t block_of(Epoch epoch) const;

  const Launch& launch() const { return launch_; }
  std::string describe(int thread, int64_t block) const {
    return describe_thread(launch_, thread, block);
  }
  /// " at softmax.cu:12", " at sum.cuh:4 (called from softmax.cu:12)", or nothing.
  std::string at(Site site) const;

 private:
  struct Turn {
    Epoch first;
    int64_t block;
  };

  struct Sites {
    Site first;
    std::span<const SourcePlace> places;
    Site call;
  };

  Launch launch_;
  /// In order.
  std::vector<Sites> sites_;
  std::map<std::pair<const SourcePlace*, Site>, Site> first_sites_;
  Epoch now_ = 0;
  Epoch launch_start_ = 0;
  std::vector<Turn> turns_;
  mutable size_t last_found_ = 0;
};

}  // namespace assay::sim
