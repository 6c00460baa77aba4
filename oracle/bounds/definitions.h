#pragma once

#include "oracle/bounds/arithmetic.h"
#include "oracle/bounds/bounds_tensor.h"

namespace assay::oracle {

/// A catalog op with inputs that need not be exact.
struct BoundsCall {
  /// Of f32, in which the catalog computes.
  Arithmetic arithmetic;
  Sizes sizes;
  Scalars scalars;
  /// In the signature's order, without the result.
  std::vector<BoundsTensor> inputs;
};

/// An op's formula, on bounds. It is the op's oracle unless it has a Reference too, which is
/// sharper but needs exact inputs.
using Definition = std::function<BoundsTensor(const BoundsCall&)>;

/// Empty if the op has none.
Definition find_definition(std::string_view op);
/// For a new op. Not while another thread uses the oracle.
void add_definition(const std::string& op, Definition definition);

}  // namespace assay::oracle
