#include "oracle/bounds/tensor_ops.h"

namespace assay::oracle {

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
