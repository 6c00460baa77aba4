#pragma once

#include "core/base/op.h"
#include "core/tensor/program.h"

namespace assay::tensor {

/// Gives the op that a call's target implements. Throws InputError for an unknown one.
using SignatureFinder = std::function<const OpSignature&(const CustomCall&)>;

/// How a custom call meets its op's signature. Its operands are the op's input buffers, and then
/// its scalars as constants. Leading axes merge where a buffer has fewer, and an accumulator starts
/// from zero.
struct CallBinding {
  const OpSignature* op;
  DType dtype;
  Sizes sizes;
  Scalars scalars;
  /// For each of the op's buffers after the result.
  ValueIds inputs;
};

/// Throws InputError if the call does not suit the op.
CallBinding bind_call(const Program& program, const Operation& call, const OpSignature& op);

}  // namespace assay::tensor
