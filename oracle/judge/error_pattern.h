#pragma once

#include "oracle/bounds/bounds_tensor.h"

namespace assay::oracle {

/// For a result that is wrong: how far off it is, and what its errors look like. A sentence each.
std::vector<std::string> describe_errors(std::string_view name, const BoundsTensor& expected,
                                         const HostTensor& result);

}  // namespace assay::oracle
