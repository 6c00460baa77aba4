#pragma once

#include <variant>

#include "core/kernel/program.h"

namespace assay {

struct PlanBuffer {
  std::string name;
  DType dtype;
  Shape shape;
  BufferRole role;
  /// Elements between a well-aligned address and the buffer's start.
  int64_t offset = 0;
  /// Set for an input whose contents are part of the plan.
  std::shared_ptr<const HostTensor> constant;

  int64_t bytes() const { return element_count(shape) * size_of(dtype); }
};

/// An index into Plan::buffers.
struct BufferSlot {
  size_t index;
};

struct Step {
  Program program;
  Launch launch;
  /// One for each of the kernel's parameters.
  std::vector<std::variant<BufferSlot, Scalar>> arguments;
};

/// Launches that run in order over a set of buffers: all that a back end needs to know.
struct Plan {
  std::vector<PlanBuffer> buffers;
  std::vector<Step> steps;

  /// The op's buffers at these sizes, and no steps yet.
  static Plan for_op(const OpSignature& op, DType dtype, const Sizes& sizes);

  /// Binds the program's parameters by name and appends its launch, unless that is empty.
  /// Throws LaunchError for a missing or mistyped argument, or a launch that a GPU would refuse.
  void add_step(const Program& program, const Sizes& sizes = {}, const Scalars& scalars = {});
};

}  // namespace assay
