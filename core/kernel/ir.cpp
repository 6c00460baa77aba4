#include "core/kernel/ir.h"

#include <algorithm>

namespace assay::ir {

DType Kernel::dtype_of(BufferRef buffer) const {
  return buffer.space == Space::global ? parameters.at(buffer.index).dtype
                                       : shared.at(buffer.index).dtype;
}

const std::string& Kernel::name_of(BufferRef buffer) const {
  return buffer.space == Space::global ? parameters.at(buffer.index).name
                                       : shared.at(buffer.index).name;
}

int64_t access_alignment(Type type) {
  return std::min(size_of(type.dtype) * type.lanes, kMaxAlignment);
}

void walk(const Region& region, const std::function<void(const Instruction&)>& visit) {
  for (const Instruction& instruction : region.instructions) {
    visit(instruction);
    for (const Region& nested : instruction.regions) walk(nested, visit);
  }
}

}  // namespace assay::ir
