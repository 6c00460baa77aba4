#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "core/base/op.h"
#include "core/base/scalar.h"
#include "core/kernel/artifact.h"

namespace assay {

/// Code that was compiled elsewhere: PTX, a cubin, or a function in a library.
using ExternalCode = std::shared_ptr<const Artifact>;

/// Anything that a device may be asked to launch.
using KernelCode = std::variant<Program, ExternalCode>;

/// A digest that differs wherever the code does.
const std::string& fingerprint_of(const KernelCode& code);
const std::vector<ir::Parameter>& parameters_of(const KernelCode& code);

/// A pointer, as an index into Plan::buffers and a distance in bytes from that buffer's start.
struct BufferSlot {
  size_t index;
  int64_t offset = 0;
};

/// One launch of a plan.
struct Step {
  KernelCode code;
  Launch launch;
  /// One for each of the kernel's parameters.
  std::vector<std::variant<BufferSlot, Scalar>> arguments;

  /// Throws Unavailable for external code.
  const Program& program() const;

  /// The arguments as a launch takes them, given the address of each buffer.
  std::vector<uint64_t> words(const std::function<uint64_t(size_t)>& address_of) const;
};

/// Launches that are all known in advance, and the buffers that they work on.
struct Plan {
  std::vector<BufferDesc> buffers;
  std::vector<Step> steps;

  /// The op's buffers at these sizes, and no steps yet.
  static Plan for_op(const OpSignature& op, DType dtype, const Sizes& sizes);

  /// Binds the program's parameters by name and appends its launch, unless that is empty. A program
  /// with several passes gets a launch for each, and a scratch buffer.
  /// Throws LaunchError for a missing or mistyped argument, or a launch that a GPU would refuse.
  void add_step(const Program& program, const Sizes& sizes = {}, const Scalars& scalars = {});
};

}  // namespace assay
