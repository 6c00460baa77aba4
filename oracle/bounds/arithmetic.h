#pragma once

#include "core/tensor/operation.h"
#include "oracle/bounds/bounds.h"
#include "oracle/error_model.h"

namespace assay::oracle {

/// The elementwise operations of one dtype, on bounds. Each result holds all that a correct kernel
/// can get from any operands within theirs. docs/radii.md has the derivations.
class Arithmetic {
 public:
  using Unary = tensor::Unary;
  using Binary = tensor::Binary;

  explicit Arithmetic(DType dtype, const Contract& contract = {});

  DType dtype() const { return dtype_; }
  const Contract& contract() const { return contract_; }
  const ErrorModel& model() const { return model_; }

  /// Of the format that floats are computed in, which for f16 and bf16 is f32.
  Real unit() const { return dtype_ == DType::f64 ? 0x1p-53L : 0x1p-24L; }
  Real smallest_normal() const { return dtype_ == DType::f64 ? 0x1p-1022L : 0x1p-126L; }
  Real largest() const {
    return dtype_ == DType::f64 ? std::numeric_limits<double>::max() : kLargest;
  }
  /// The relative error that `count` roundings compound to, with room for the oracle's own.
  Real gamma(Real count) const;

  /// Adds what rounding, or flushing, makes of it. Fused code skips roundings, so all else stays.
  Bounds rounded(Bounds x) const;
  /// Every value of an integer dtype.
  Bounds any_integer(Real value) const;

  Bounds unary(Unary::Op op, const Bounds& x) const;
  Bounds binary(Binary::Op op, const Bounds& a, const Bounds& b) const;
  /// These have yet to be rounded.
  static Bounds sum(const Bounds& a, const Bounds& b);
  static Bounds product(const Bounds& a, const Bounds& b);
  /// An operand of a matrix product, which tensor cores round or cut to fewer bits.
  Bounds factor(Bounds x) const;
  bool uses_tensor_cores() const {
    return contract_.accuracy == Accuracy::tf32 && has_intrinsics();
  }

 private:
  bool has_intrinsics() const {
    return contract_.accuracy != Accuracy::standard && is_float(dtype_) && dtype_ != DType::f64;
  }
  Bounds quotient(const Bounds& a, const Bounds& b) const;
  Bounds float_unary(Unary::Op op, const Bounds& x) const;
  Bounds float_binary(Binary::Op op, const Bounds& a, const Bounds& b) const;
  Bounds integer_binary(Binary::Op op, const Bounds& a, const Bounds& b) const;
  /// A function's result, off by `units` roundings. It keeps its sign, and a zero stays one.
  Bounds approximated(Bounds x, Real units) const;

  DType dtype_;
  Contract contract_;
  ErrorModel model_;
};

/// 0 to 1 if it is too close to call.
Bounds compare(tensor::Compare::Op op, const Bounds& a, const Bounds& b);
Bounds select(const Bounds& predicate, const Bounds& a, const Bounds& b);

}  // namespace assay::oracle
