#pragma once

#include <cmath>
#include <limits>

#include "core/base/scalar.h"

namespace assay {

/// Holds every f64 with bits to spare, and every i64 exactly.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

inline constexpr Real kRealInfinity = std::numeric_limits<Real>::infinity();

/// As <, but -0 comes before +0.
inline bool precedes(Real a, Real b) {
  return a < b || (a == 0 && b == 0 && std::signbit(a) && !std::signbit(b));
}

Real to_real(Scalar scalar);
/// Rounds a float to nearest. An integer must fit.
Scalar to_scalar(DType dtype, Real value);

/// One element of a tensor: its true value, and what a correct kernel may hold for it. The radius
/// is kept as its two ends, so that it can be one-sided and can pass through a function exactly.
struct Bounds {
  Real value = 0;
  /// With low above high there is no number, and the element is NaN.
  Real low = kRealInfinity;
  Real high = -kRealInfinity;
  bool may_be_nan = false;

  static Bounds exactly(Real value) {
    Bounds bounds{value};
    bounds.include(value);
    return bounds;
  }
  static Bounds anything(Real value) { return {value, -kRealInfinity, kRealInfinity, true}; }

  bool has_numbers() const { return low <= high; }
  bool is_one_number() const { return low == high && !precedes(low, high); }
  bool is_finite() const { return !may_be_nan && std::isfinite(low) && std::isfinite(high); }
  Real magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  bool contains(Real x) const {
    return std::isnan(x) ? may_be_nan : has_numbers() && !precedes(x, low) && !precedes(high, x);
  }

  void include(Real x) {
    may_be_nan = may_be_nan || std::isnan(x);
    if (precedes(x, low)) low = x;
    if (precedes(high, x)) high = x;
  }
  void include(const Bounds& other);
  /// Lets a zero have either sign.
  void free_zero_sign();

  /// What is left once it is stored as `dtype`.
  Bounds stored(DType dtype) const;
  bool admits(Scalar result) const;
  double room(bool is_above) const {
    return static_cast<double>(is_above ? high - value : value - low);
  }
};

/// "0.25 ± 3.0e-08 or nan"
std::string to_string(const Bounds& bounds);

}  // namespace assay
