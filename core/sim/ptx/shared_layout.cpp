// NVIDIA does not document this order. It is read from the code that ptxas 13 makes.

#include "core/sim/ptx/shared_layout.h"

#include <algorithm>

#include "core/base/util/integer.h"

namespace assay::ptx {
namespace {

using Variables = std::vector<const Variable*>;

bool is_static(const Variable& variable) {
  return variable.space == StateSpace::shared && !variable.is_extern && variable.type;
}

void add_declared_in(const Body& body, Variables& all) {
  for (const Statement& statement : body.statements) {
    if (const auto* inner = std::get_if<Body>(&statement.what)) add_declared_in(*inner, all);
    const auto* variable = std::get_if<Variable>(&statement.what);
    if (variable && is_static(*variable)) all.push_back(variable);
  }
}

/// Those that the module exports, the kernel's own, the module's others, and then those of other
/// functions, each as they are declared. A function's unused ones still take room, at the end.
Variables in_order(const Module& module, std::vector<const Function*> functions,
                   const std::set<const Variable*>& used) {
  Variables all;
  add_declared_in(*functions.front()->body, all);
  for (const Variable& variable : module.variables) {
    if (is_static(variable) && used.contains(&variable)) all.push_back(&variable);
  }
  std::ranges::stable_partition(all, &Variable::is_exported);
  functions.erase(functions.begin());
  std::ranges::sort(functions, {}, &Function::order);
  for (const Function* function : functions) add_declared_in(*function->body, all);

  if (module.is_for_debugging) {
    std::ranges::stable_sort(all, {}, [](const Variable* variable) {
      return std::tuple(-variable->least_alignment(), variable->bytes(), variable->line);
    });
  } else {
    std::ranges::stable_partition(all, [&](const Variable* one) { return used.contains(one); });
  }
  return all;
}

}  // namespace

SharedLayout lay_out_shared(const Module& module, std::vector<const Function*> functions,
                            const std::set<const Variable*>& used) {
  constexpr int64_t kLeastDynamicAlignment = 16;
  SharedLayout layout;
  int64_t end = 0;
  for (const Variable* variable : in_order(module, std::move(functions), used)) {
    end = layout.offsets[variable] = round_up(end, variable->least_alignment());
    end += variable->bytes();
  }
  layout.static_bytes = end;
  for (const Variable* variable : used) {
    if (!variable->is_extern) continue;
    layout.offsets[variable] =
        round_up(end, std::max(variable->least_alignment(), kLeastDynamicAlignment));
    layout.static_bytes = std::max(layout.static_bytes, layout.offsets[variable]);
  }
  return layout;
}

}  // namespace assay::ptx
