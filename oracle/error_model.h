#pragma once

// The facts that every radius is built from. docs/radii.md has the derivations. Relative errors are
// counted in units of u, so that a count of 1 is one correctly rounded f32 operation.

#include <cmath>
#include <limits>

#include "oracle/contract.h"

namespace assay::oracle {

/// The unit roundoff of f32.
inline constexpr double kU = 0x1p-24;
inline constexpr double kSmallestNormal = std::numeric_limits<float>::min();
inline constexpr double kLargest = std::numeric_limits<float>::max();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A function or division that is within 2 ULP of the correctly rounded result, and so within
/// 2.5 ULP of the true one. An ULP is at most 2u.
inline constexpr double kFunction = 5;
/// One that is within 4 ULP.
inline constexpr double kCoarseFunction = 9;
/// A division, or a reciprocal and then a product.
inline constexpr double kQuotient = kFunction + 1;

/// From this maximum on, a softmax that multiplies by log2(e) before it subtracts may overflow.
inline constexpr double kLargestPrescaled = 0x1p29;

/// The unit roundoff of any float.
inline double unit_of(DType dtype) { return std::ldexp(1.0, -format_of(dtype).fraction_bits - 1); }

/// Bounds the relative error that `count` units compound to, in a product or a quotient.
inline double gamma(double count) {
  return count * kU < 1 ? count * kU / (1 - count * kU) : kInfinity;
}

/// What differs between the accuracy contracts.
struct ErrorModel {
  /// The absolute error of one rounding whose result is subnormal.
  double underflow;
  /// An operand below this may be read as 0.
  double flush_below;
  /// exp(x) is off by kFunction + exp_slope * |x| units.
  double exp_slope;
  /// log(x) is off by this much in absolute terms, besides log_units.
  double log_absolute;
  double log_units;
  double tanh_units;

  static ErrorModel of(Accuracy accuracy) {
    // exp as exp2(x * log2(e)) rounds the constant and the product, and so does log as
    // log2(x) * ln(2).
    if (accuracy == Accuracy::standard) return {0x1p-150, 0, 2, 0, kFunction + 2, kFunction};
    // __expf: 2 + 1.173 |x| ULP. __logf: 2^-21.41 near 1, otherwise 3 ULP. __tanhf: 2^-11.
    return {kSmallestNormal, kSmallestNormal, 2 * 1.173, std::exp2(-21.41), 7, 0x1p-11 / kU};
  }

  bool may_flush(double x) const { return x != 0 && std::abs(x) < flush_below; }
  /// What reading `x` as 0 would lose.
  double flush_loss(double x) const { return may_flush(x) ? std::abs(x) : 0; }
};

}  // namespace assay::oracle
