#pragma once

#include "core/kernel/ir.h"

namespace assay::ir {

/// The most that building a kernel may take.
struct Limits {
  size_t parameters = 64;
  size_t values = size_t{1} << 16;
  int64_t shared_bytes = device_limits::kSharedBytes;
  size_t nesting = 32;
};

/// Throws BuildError if `amount` of `what` is over `limit`.
void check_limit(std::string_view what, size_t amount, size_t limit);

/// Checks one instruction's operand, result and region types. Throws BuildError.
void check_types(const Kernel& kernel, const Instruction& instruction);

/// Checks names, limits, types, and that each value is defined once and used in its scope.
/// The back ends rely on all of it. Throws BuildError.
void verify(const Kernel& kernel, const Limits& limits = {});

}  // namespace assay::ir
