#pragma once

#include "core/tensor/call_binding.h"
#include "oracle/bounds/bounds_tensor.h"
#include "oracle/oracle.h"

namespace assay::oracle {

/// By the signature of the call's op, never by the kernel behind it.
BoundsTensor evaluate_call(const tensor::CallBinding& binding,
                           const std::vector<BoundsTensor>& operands, const Contract& contract);

}  // namespace assay::oracle
