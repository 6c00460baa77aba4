#include "core/lower/lower.h"

#include "core/base/util/integer.h"
#include "core/catalog/row.h"
#include "core/lower/callees.h"
#include "core/lower/catalog_match.h"
#include "core/lower/kernels.h"
#include "core/lower/routine.h"
#include "core/lower/support.h"
#include "core/tensor/composite.h"

namespace assay::lower {

tensor::Program optimize(const tensor::Program& program, const Options& options) {
  std::vector<tensor::LayerFactory> layers;
  if (options.unroll_scans) layers.emplace_back(tensor::unroll_scans);
  if (options.use_catalog) layers.emplace_back(order_matmul_operands);
  if (options.simplify_zeros) layers.emplace_back(tensor::simplify_zeros);
  if (options.fold_constants) layers.emplace_back(fold_constants);
  if (options.merge_repeats) layers.emplace_back(tensor::merge_repeats);
  return tensor::rewrite(tensor::expand_composites(program), layers);
}

std::optional<int64_t> sum_depth(const tensor::Program& program, ValueId value,
                                 const Options& options) {
  if (!folds_rows(program, value)) return std::nullopt;
  const int64_t cols = product_of(folded_axes(program, value));
  // Folding is done for a GPU, and the catalog's kernels keep their own schedules.
  int64_t depth = 0;
  for (const Options& way :
       {options, Options{.processor = options.processor}, Options{.vector = 1}})
    depth =
        std::max(depth, row_sum_depth(row_schedule({1, cols}, DType::f64, way), {{"cols", cols}}));
  // Wider vectors only shorten a thread's chain, but may add levels to the tree. Then the init.
  return depth + ceil_log2(kMaxLanes) + 1;
}

Plan to_plan(const tensor::Program& program, const Registry& registry, const Options& options) {
  // Before the layers, so that a wrong call is refused whether or not they would remove it.
  check_calls(registry, program);
  require_lowerable(program);
  const tensor::Program optimized = optimize(program, options);
  return assemble(compile(optimized, registry, options), options);
}

}  // namespace assay::lower
