#pragma once

// From each kind of operation to its rule.

#include "oracle/formula.h"
#include "oracle/rules/rules.h"

namespace assay::oracle {

/// The operation's value before its last rounding, and then a scan's other carries.
Results evaluate_step(const Step& step, const tensor::Program& program, tensor::ValueId value,
                      const Results& operands, const Promises& promises, const Answer& answer);

/// That value as later steps get it.
BoundsTensor rounded_result(const Step& step, const tensor::Operation& operation,
                            const BoundsTensor& x);

/// For an operation that is a view: its value, were its operand `x`.
BoundsTensor view_of(const tensor::Program& program, tensor::ValueId value, const BoundsTensor& x);

/// The sharp rule for a composite, if it has one that suits its operands' types.
const Rule* find_rule(const tensor::Program& program, const tensor::Operation& operation);

/// The program that says what an op computes, at these sizes.
std::shared_ptr<const tensor::Program> definition_of(const OpSignature& op, const Sizes& sizes);

}  // namespace assay::oracle
