#pragma once

#include <cmath>
#include <limits>
#include <string>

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

/// One element of a tensor: its true value, and all that a correct kernel may hold for it. That is
/// an interval, and perhaps a few special values apart from it. This form can state anything, and
/// is slow. Most elements are held as a Ball instead.
struct Bounds {
  enum Extra : uint8_t { kZero = 1, kPositiveInfinity = 2, kNegativeInfinity = 4 };

  Real value = 0;
  /// With low above high the interval is empty.
  Real low = kRealInfinity;
  Real high = -kRealInfinity;
  bool may_be_nan = false;
  /// The results that overflow or flushing can give. Nothing between them and the interval is
  /// allowed for that reason.
  uint8_t extras = 0;
  /// Whether the reference leaves it open, so that a kernel need not even write it.
  bool is_unspecified = false;
  /// As a Ball has it.
  double reach = 0;

  static Bounds exactly(Real value) {
    Bounds bounds{value};
    bounds.include(value);
    return bounds;
  }
  /// An infinite radius allows anything.
  static Bounds around(Real value, Real radius);
  static Bounds anything(Real value) { return {value, -kRealInfinity, kRealInfinity, true}; }
  static Bounds unspecified() { return {0, -kRealInfinity, kRealInfinity, true, 0, true}; }

  bool is_anything() const { return may_be_nan && low == -kRealInfinity && high == kRealInfinity; }
  bool has_numbers() const { return low <= high; }
  bool is_one_number() const { return low == high && !precedes(low, high); }
  /// Whether it has one possibility, counting both zeros as one.
  bool is_exact() const {
    return extras == 0 && (has_numbers() ? low == high && !may_be_nan : true);
  }
  bool is_finite() const {
    return !may_be_nan && extras <= kZero && std::isfinite(low) && std::isfinite(high);
  }
  Real magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  bool contains(Real x) const;

  /// Stretches the interval to take in `x`.
  void include(Real x) {
    may_be_nan = may_be_nan || std::isnan(x);
    if (precedes(x, low)) low = x;
    if (precedes(high, x)) high = x;
  }
  /// Takes in the other's possibilities. Its special values stay apart from the interval.
  void include(const Bounds& other);
  /// Allows 0, an infinity or NaN besides.
  void allow(Real special);
  /// Lets a zero have either sign.
  void free_zero_sign();

  /// Calls visit(piece) for the interval with its NaN, and then for each extra by itself.
  void for_each_piece(const auto& visit) const {
    visit(Bounds{value, low, high, may_be_nan});
    if ((extras & kZero) != 0) visit(Bounds{0, -0.0L, 0.0L});
    if ((extras & kPositiveInfinity) != 0) visit(exactly(kRealInfinity));
    if ((extras & kNegativeInfinity) != 0) visit(exactly(-kRealInfinity));
  }
  /// With the interval stretched over the extras.
  Bounds hull() const;

  /// What is left once it is stored as `dtype`.
  Bounds stored(DType dtype) const;
  bool admits(Scalar result) const;
};

/// "0.25 ± 3.0e-08 or nan"
std::string to_string(const Bounds& bounds);

}  // namespace assay
