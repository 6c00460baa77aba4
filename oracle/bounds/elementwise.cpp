#include "oracle/bounds/tensor_ops.h"

namespace assay::oracle {

BoundsTensor operand(const HostTensor& input, const Contract& contract) {
  BoundsTensor exact = BoundsTensor::of(input);
  if (contract.accuracy == Accuracy::standard || !is_float(input.dtype())) return exact;
  const Arithmetic arithmetic(is_storage_only(input.dtype()) ? DType::f32 : input.dtype(),
                              contract);
  const bool may_lose_digits = arithmetic.uses_tensor_cores() && input.dtype() == DType::f16;
  return BoundsTensor::derived(exact.size(), {exact}, [=](int64_t i) {
    Bounds x = arithmetic.rounded(exact[i]);
    // Tensor cores line up products by their exponents, and take a subnormal's to be -14. What they
    // then cut from a group of terms is under 2^-20 of a product with that exponent.
    if (may_lose_digits && x.value != 0 && std::abs(x.value) < 0x1p-14L) {
      x.low -= 0x1p-34L;
      x.high += 0x1p-34L;
    }
    return x;
  });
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
