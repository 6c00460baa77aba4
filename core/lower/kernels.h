#pragma once

// Generated kernels. The buffer slots of the steps that these give are ids of values, not yet
// places in a plan.

#include "core/lower/fusion.h"

namespace assay::lower {

struct Operand {
  size_t slot;
  DType dtype;
};

/// For a kernel whose threads share rows. Vectors are sized for `dtype`.
Schedule row_schedule(const RowSplit& split, DType dtype, const Options& options);

/// Writes `value`, which is `root` or one of its operands, with all that is inlined into it.
Step compute_step(const Fusion& fusion, ValueId root, ValueId value, const Operand& dst,
                  const Options& options);

/// Adds the updates of the scatter `root` to `dst`, atomically.
Step scatter_step(const Fusion& fusion, ValueId root, const Operand& dst, const Options& options);

/// Converts too. With no source it writes zeros.
Step copy_step(const Operand& dst, const std::optional<Operand>& src, int64_t elements,
               const Options& options);

}  // namespace assay::lower
