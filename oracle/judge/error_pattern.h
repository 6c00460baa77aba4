#pragma once

#include "oracle/bounds/bounds_tensor.h"

namespace assay::oracle {

/// How one of the sentences below may begin.
inline constexpr std::string_view kLooksLikeAScale = "the error looks like a scale";

/// For a result that is wrong: how far off it is, and what its errors look like. A sentence each.
std::vector<std::string> describe_errors(std::string_view name, const BoundsTensor& expected,
                                         const HostTensor& result);

}  // namespace assay::oracle
