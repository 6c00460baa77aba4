#include "properties/mutation/dataflow.h"

#include <algorithm>

namespace assay {

Dataflow::Dataflow(const ir::Kernel& kernel)
    : kernel_(kernel), makers_(kernel.value_types.size()), uses_(kernel.value_types.size()) {
  ir::walk(kernel.body, [&](const ir::Instruction& instruction) {
    instructions_.push_back(&instruction);
    for (const ir::ValueId result : instruction.results) makers_[result] = &instruction;
    for (size_t i = 0; i < instruction.operands.size(); ++i)
      uses_[instruction.operands[i]].push_back({&instruction, i});
    for (const ir::Region& region : instruction.regions) {
      for (const ir::ValueId yielded : region.yields) uses_[yielded].push_back({&instruction});
    }
  });
}

std::optional<Scalar> Dataflow::constant(ir::ValueId value) const {
  const ir::Instruction* maker = makers_[value];
  if (maker && maker->is<ir::Splat>()) return constant(maker->operands.front());
  if (!maker || !maker->is<ir::Constant>()) return std::nullopt;
  return Scalar{kernel_.type_of(value).dtype, std::get<ir::Constant>(maker->operation).bits};
}

bool Dataflow::only_reaches(ir::ValueId value,
                            const std::function<bool(const Use&)>& ends_it) const {
  return std::ranges::all_of(uses_[value], [&](const Use& use) {
    if (ends_it(use)) return true;
    const ir::Instruction& user = *use.user;
    const bool is_arithmetic = user.results.size() == 1 && user.regions.empty() &&
                               !user.is<ir::Load>() && !user.is<ir::Atomic>();
    return is_arithmetic && only_reaches(user.results.front(), ends_it);
  });
}

}  // namespace assay
