#include "core/lower/lower.h"

#include "core/lower/callees.h"
#include "core/lower/catalog_match.h"
#include "core/lower/routine.h"

namespace assay::lower {

tensor::Program optimize(const tensor::Program& program, const Options& options) {
  std::vector<tensor::LayerFactory> layers;
  if (options.unroll_scans) layers.emplace_back(tensor::unroll_scans);
  if (options.use_catalog) layers.emplace_back(order_matmul_operands);
  if (options.simplify_zeros) layers.emplace_back(tensor::simplify_zeros);
  if (options.fold_constants) layers.emplace_back(fold_constants);
  if (options.merge_repeats) layers.emplace_back(tensor::merge_repeats);
  return tensor::rewrite(program, layers);
}

Plan to_plan(const tensor::Program& program, const Registry& registry, const Options& options) {
  // Before the layers, so that a wrong call is refused whether or not they would remove it.
  check_calls(registry, program);
  const tensor::Program optimized = optimize(program, options);
  return assemble(compile(optimized, registry, options), options);
}

}  // namespace assay::lower
