#pragma once

#include <functional>

#include "core/sim/machine.h"

namespace assay::sim {

/// Calls `attempt`, which runs a launch from its start. The launch is undone and attempted again
/// for as long as that teaches more about its races. `attempt` is told whether its blocks must run
/// in order. It lets any fault or error pass.
void attempt_launch(Machine& machine, const Launch& launch,
                    const std::function<void(bool keeps_order)>& attempt);

/// Runs some of a block, and then compares what it did with the earlier blocks. A race with one of
/// those comes before whatever error it has led to.
template <class Turn>
void take_turn(const Machine& machine, std::span<ShadowBuffer* const> shared, const Turn& turn) {
  try {
    turn();
  } catch (const Error&) {
    machine.end_turn(shared);
    throw;
  }
  machine.end_turn(shared);
}

}  // namespace assay::sim
