#pragma once

// Which operations can be lowered. The others can only serve as references.

#include "core/kernel/ir.h"
#include "core/tensor/program.h"

namespace assay::lower {

/// The kernel IR's function of the same name as a unary or binary operation, if it has one.
template <class Instruction, class Kind>
std::optional<typename Instruction::Op> in_ir(const Kind& op) {
  return Instruction::kNames.parse(Kind::kNames[op.op]);
}

/// A composite that has no body yet is taken on trust.
bool can_lower(const tensor::Operation& operation);

/// Throws Unavailable, naming the first operation that an output needs and that cannot be lowered.
void require_lowerable(const tensor::Program& program);

}  // namespace assay::lower
