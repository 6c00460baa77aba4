#pragma once

// The meaning of the IR's lane-wise operations. A cell holds one lane as Scalar::bits does.

#include <span>

#include "core/kernel/ir.h"

namespace assay::sim {

using Cells = std::span<uint64_t>;
/// As many cells as the result has.
using Source = const uint64_t*;

/// `dtype` is that of the operands.
void evaluate(ir::Unary op, DType dtype, Cells out, Source a);
void evaluate(ir::Binary op, DType dtype, Cells out, Source a, Source b);
void evaluate(ir::Compare op, DType dtype, Cells out, Source a, Source b);
void evaluate_fma(DType dtype, Cells out, Source a, Source b, Source c);
void evaluate_cast(DType from, DType to, Cells out, Source a);

}  // namespace assay::sim
