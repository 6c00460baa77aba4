#pragma once

#include "core/kernel/value.h"
#include "core/tensor/operation.h"

namespace assay::lower {

/// The dtype in which a kernel holds values of this one.
DType computed_as(DType dtype);

/// The conversion of a value that is held as computed_as() says, and held so in turn.
Value convert(const tensor::Convert& op, const Value& x);

}  // namespace assay::lower
