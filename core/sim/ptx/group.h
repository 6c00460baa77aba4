#pragma once

#include "core/sim/ptx/grid.h"

namespace assay::ptx {

/// Lanes of one warp that are at the same op, and so run as one. That orders nothing between them.
struct Group {
  /// One that has `stalled` waits for something other than a flag, and tries again each round.
  enum State : uint8_t { ready, yielded, stalled, at_collective, at_barrier };

  Lanes lanes;
  const Frame* frame;
  int next = 0;
  State state = ready;

  const Op& op() const { return frame->routine->ops[next]; }
  Site site() const { return frame->first_site + op().site; }
  /// Where its function's register is among the warp's.
  Ref place(Ref ref) const { return ref < 0 ? ref : ref + frame->first_register; }
};

}  // namespace assay::ptx
