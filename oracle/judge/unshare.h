#pragma once

#include "core/tensor/program.h"

namespace assay::oracle {

/// Gives each use of an addition, or of a multiple of one, a copy of its own. A kernel may regroup
/// the terms in another way for each use, as when a norm's variance is of x - mean and its result
/// is x * r - mean * r. So noise that the uses shared could cancel where the kernel's does not.
tensor::Program unshare_terms(const tensor::Program& program);

}  // namespace assay::oracle
