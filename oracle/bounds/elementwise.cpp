#include "oracle/bounds/tensor_ops.h"

namespace assay::oracle {

BoundsTensor operand(const HostTensor& input, const Contract& contract) {
  BoundsTensor exact = BoundsTensor::of(input);
  if (contract.accuracy == Accuracy::standard || !is_float(input.dtype())) return exact;
  const Arithmetic arithmetic(input.dtype(), contract);
  return BoundsTensor::derived(exact.size(), {exact},
                               [=](int64_t i) { return arithmetic.rounded(exact[i]); });
}

BoundsTensor elementwise(const Arithmetic& arithmetic, tensor::Unary::Op op,
                         const BoundsTensor& x) {
  return BoundsTensor::derived(x.size(), {x},
                               [=](int64_t i) { return arithmetic.unary(op, x[i]); });
}

BoundsTensor elementwise(const Arithmetic& arithmetic, tensor::Binary::Op op, const BoundsTensor& a,
                         const BoundsTensor& b) {
  return BoundsTensor::derived(a.size(), {a, b},
                               [=](int64_t i) { return arithmetic.binary(op, a[i], b[i]); });
}

}  // namespace assay::oracle
