#pragma once

#include "core/sim/ptx/code.h"

namespace assay::ptx {

/// The operands that the lanes at a collective have brought.
struct Brought {
  Lanes lanes;
  /// The value, and a shuffle's two that pick the lane.
  std::array<const Row*, 3> operands;
};

struct Shares {
  /// The two results.
  std::array<Words, 2> results;
  /// For each lane, those on whose values its first result rests.
  std::array<Lanes, kWarpSize> sources;
};

Shares shares_of(const Collective& collective, const Brought& brought);

}  // namespace assay::ptx
