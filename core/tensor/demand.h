#pragma once

#include "core/base/buffer.h"
#include "core/tensor/program.h"

namespace assay::tensor {

/// What it takes to compute one window of an operation's result.
struct Demand {
  /// The least window that holds the one wanted and that the operation can give by itself.
  Window computed;
  /// The window of each operand that this reads.
  std::vector<Window> operands;
  /// The operation's attributes, for operands that are just those windows.
  Attributes attributes;
};

/// An operation that this has no rule for is computed whole, or whole along its `axis`.
Demand demand_of(const Program& program, ValueId value, const Window& wanted);

}  // namespace assay::tensor
