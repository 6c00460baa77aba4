#pragma once

#include "core/tensor/operation.h"
#include "oracle/bounds/bounds.h"
#include "oracle/error_model.h"

namespace assay::oracle {

/// The elementwise operations of one dtype, on bounds. Each result holds all that a correct kernel
/// can get from any operands within theirs, before its last rounding. docs/radii.md has the
/// derivations.
class Arithmetic {
 public:
  using Unary = tensor::Unary;
  using Binary = tensor::Binary;

  /// A float dtype is the one that is computed in: f32, which also serves the narrower ones, or
  /// f64.
  Arithmetic(DType dtype, const Contract& contract);

  DType dtype() const { return dtype_; }
  const Contract& contract() const { return contract_; }
  const ErrorModel& model() const { return model_; }
  /// Whether balls of doubles are precise enough for its results.
  bool suits_balls() const { return dtype_ == DType::f32; }
  bool has_intrinsics() const { return contract_.accuracy != Accuracy::standard && suits_balls(); }

  Real unit() const { return dtype_ == DType::f64 ? 0x1p-53L : 0x1p-24L; }
  Real smallest_normal() const { return dtype_ == DType::f64 ? 0x1p-1022L : 0x1p-126L; }
  Real largest() const {
    return dtype_ == DType::f64 ? std::numeric_limits<double>::max() : kLargest;
  }
  /// The relative error that `count` roundings compound to, with room for the oracle's own.
  Real gamma(Real count) const;
  /// A function's error in units, for arguments up to this magnitude.
  double units_of(Unary::Op op, double magnitude) const;

  /// Every value of an integer dtype.
  Bounds any_integer(Real value) const;

  Bounds unary(Unary::Op op, const Bounds& x) const;
  Bounds binary(Binary::Op op, const Bounds& a, const Bounds& b) const;

 private:
  Bounds float_unary(Unary::Op op, const Bounds& x) const;
  Bounds float_binary(Binary::Op op, const Bounds& a, const Bounds& b) const;
  Bounds quotient(const Bounds& a, const Bounds& b) const;
  Bounds integer_binary(Binary::Op op, const Bounds& a, const Bounds& b) const;
  /// A function's result, off by `units` roundings. It keeps its sign, and a zero stays one.
  Bounds approximated(Bounds x, Real units) const;

  DType dtype_;
  Contract contract_;
  ErrorModel model_;
};

/// The operation on integers of this dtype, as tensor::Binary defines it.
int64_t integer_result(tensor::Binary::Op op, DType dtype, int64_t a, int64_t b);

/// 0 to 1 if it is too close to call.
Bounds compare(tensor::Compare::Op op, const Bounds& a, const Bounds& b);
Bounds select(const Bounds& predicate, const Bounds& a, const Bounds& b);

}  // namespace assay::oracle
