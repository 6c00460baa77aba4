#pragma once

#include "core/tensor/operation.h"
#include "oracle/bounds/bounds.h"

namespace assay::oracle {

/// What the oracle knows of a function of one float.
struct Function {
  Real (*exact)(Real);
  double (*fast)(double);
  /// The most that y, which is the function at x, moves if x moves by r. It is NaN where the
  /// function is too far from a straight line for a ball to do.
  double (*swing)(double x, double r, double y);
  /// A kernel's error, in units of u, under the standard contract.
  double units;
  /// The error that the kernel IR promises, in ULP.
  double ulps;
  /// For an exponential, which has no zero and no infinity of its own: the logarithm of its base.
  double log_base = 0;
};

const Function& function_of(tensor::Unary::Op op);

}  // namespace assay::oracle
