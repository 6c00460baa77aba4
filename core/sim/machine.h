#pragma once

#include <deque>

#include "core/sim/memory.h"

namespace assay::sim {

/// The state that outlives a launch: memory and time.
struct Machine {
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  ShadowBuffer& add_buffer(const PlanBuffer& spec, ir::Space space) {
    return buffers.emplace_back(buffers.size(), spec, space, timeline);
  }

  /// Throws Fault: `use` depends on an undefined value.
  [[noreturn]] void fail_undefined(std::string_view use, Taint taint) const;

  Timeline timeline;
  /// The plan's, then each launch's shared ones.
  std::deque<ShadowBuffer> buffers;
};

/// Runs every block of one launch. Throws Fault.
void interpret(const Step& step, Machine& machine);

}  // namespace assay::sim
