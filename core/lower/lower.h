#pragma once

// Tensor programs to plans:
//
//   rewrite ─► fuse ─► pick or build a kernel for each group ─► unfold scans and assign buffers

#include "core/kernel/artifact.h"
#include "core/kernel/plan.h"
#include "core/tensor/rewrite.h"

namespace assay::lower {

/// None of these changes what a program may give.
struct Options {
  Processor processor = Processor::gpu;
  bool fuse = true;
  bool use_catalog = true;
  bool unroll_scans = true;
  bool simplify_zeros = true;
  bool fold_constants = true;
  bool merge_repeats = true;
  /// For generated kernels, in place of the tuned ones. 0 keeps those.
  int64_t threads_x = 0;
  int64_t vector = 0;
};

/// Of all a plan's buffers together.
inline constexpr int64_t kMaxPlanBytes = int64_t{16} << 30;

/// Runs a small operation on constants in the simulator, and binds its result instead.
std::unique_ptr<tensor::Layer> fold_constants(tensor::Layer& next);

/// The program after the layers that the options ask for.
tensor::Program optimize(const tensor::Program& program, const Options& options);

/// The longest chain of additions in the value's sum, where that is less than its length.
std::optional<int64_t> sum_depth(const tensor::Program& program, tensor::ValueId value,
                                 const Options& options);

/// The plan's buffers are the parameters, then the outputs, then constants and workspace. Allocates
/// none of them. Throws InputError for a call that the registry cannot serve, or too many bytes.
Plan to_plan(const tensor::Program& program, const Registry& registry, const Options& options);

}  // namespace assay::lower
