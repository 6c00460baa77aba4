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
    if (space == ir::Space::global) elements += element_count(spec.shape);
    return buffers.emplace_back(buffers.size(), spec, space, timeline);
  }

  /// Launches take turns with the shared buffers that they declare alike, as a scan makes many.
  ShadowBuffer& shared_buffer(const ir::SharedBuffer& spec) {
    ShadowBuffer*& buffer = shared[{spec.name, spec.dtype, spec.elements}];
    if (!buffer) {
      buffer = &add_buffer({spec.name, spec.dtype, {spec.elements}, BufferRole::workspace},
                           ir::Space::shared);
    }
    return *buffer;
  }

  /// Throws Fault: `use` depends on an undefined value.
  [[noreturn]] void fail_undefined(std::string_view use, Taint taint) const;

  Timeline timeline;
  /// The plan's, then the shared ones.
  std::deque<ShadowBuffer> buffers;
  std::map<std::tuple<std::string, DType, int64_t>, ShadowBuffer*> shared;
  /// In the plan's buffers.
  int64_t elements = 0;
};

/// Runs every block of one launch. Throws Fault.
void interpret(const Step& step, Machine& machine);

}  // namespace assay::sim
