#pragma once

#include "core/sim/ptx/code.h"

namespace assay::ptx {

/// The operands that the lanes at a collective have brought.
struct Brought {
  Lanes lanes;
  /// The value, and a shuffle's two that pick the lane.
  std::array<Row, 3> operands;
};

/// One lane's results.
struct Share {
  Cell value = 0;
  bool predicate = false;
  /// The lanes whose values it rests on.
  Lanes sources = 0;
};

Share share_of(const Collective& collective, const Brought& brought, int lane);

}  // namespace assay::ptx
