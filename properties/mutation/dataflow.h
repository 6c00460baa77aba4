#pragma once

#include <set>

#include "core/kernel/ir.h"

namespace assay {

inline bool is_access(const ir::Instruction& instruction) {
  return instruction.is<ir::Load>() || instruction.is<ir::Store>() || instruction.is<ir::Atomic>();
}

/// Which instruction makes each value of a kernel, and which use it. The kernel must outlive it.
class Dataflow {
 public:
  struct Use {
    const ir::Instruction* user;
    /// Among its operands. Unset if one of its regions yields the value.
    std::optional<size_t> operand;
  };

  explicit Dataflow(const ir::Kernel& kernel);

  /// In the order of ir::walk.
  const std::vector<const ir::Instruction*>& instructions() const { return instructions_; }
  /// Null for a region's parameter.
  const ir::Instruction* maker_of(ir::ValueId value) const { return makers_[value]; }
  const std::vector<Use>& uses_of(ir::ValueId value) const { return uses_[value]; }
  std::optional<Scalar> constant(ir::ValueId value) const;

  /// Whether every path from the value, through arithmetic, meets a use that `ends_it` accepts.
  bool only_reaches(ir::ValueId value, const std::function<bool(const Use&)>& ends_it) const;

 private:
  const ir::Kernel& kernel_;
  std::vector<const ir::Instruction*> instructions_;
  std::vector<const ir::Instruction*> makers_;
  std::vector<std::vector<Use>> uses_;
};

}  // namespace assay
