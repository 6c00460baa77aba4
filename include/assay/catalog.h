#pragma once

// Adds your own kernels to the catalog. Call these at the start of main, before command_line() and
// before any thread uses assay. They throw std::runtime_error, saying what is wrong.
//
// docs/embedding.md lists the parts of the kernel builder that are public.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/catalog/operands.h"
#include "core/catalog/reduce.h"

namespace assay {

// NOLINTBEGIN(readability-redundant-member-init): -Wextra would warn users who leave one out.
/// One algorithm for an op, written once for every back end and dtype.
struct CatalogKernel {
  /// Names it in targets, and for `--set variant=`.
  std::string variant;
  std::function<void(Builder&, const Operands&)> body;
  /// The schedules to check it under: every combination of these choices.
  std::vector<Knob> knobs = {{"threads_x", {1, 3, 32, 33, 256, 1024}}};
  /// The two that are listed and timed.
  Schedule on_gpu = Schedule::thread_blocks(256);
  Schedule on_cpu = Schedule::thread_blocks(1);
  std::vector<DType> dtypes = {DType::f32, DType::f16, DType::bf16};
  /// The longest chain of additions that ends in one result. Unset allows any order of summation.
  std::function<int64_t(const Schedule&, const Sizes&)> sum_depth = {};
};
// NOLINTEND(readability-redundant-member-init)

/// A further variant of an op that the catalog has.
void add_kernel(std::string_view op, const CatalogKernel& kernel);

/// A new op, with its first kernel. `definition` is the text of a tensor program, which gives the
/// op's name, its inputs, its sizes and its oracle. The program's one output is the buffer `dst`.
void add_op(std::string_view definition, const CatalogKernel& kernel);

}  // namespace assay
