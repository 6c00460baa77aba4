#pragma once

#include <bit>

#include "core/base/finding.h"
#include "oracle/bounds/bounds_tensor.h"

namespace assay::oracle {

/// How much the radii of one result can tell.
class Sharpness {
 public:
  explicit Sharpness(DType dtype) {
    if (!is_float(dtype)) return;
    const FloatFormat format = format_of(dtype);
    last_digit_ = std::ldexp(1.0, -format.fraction_bits);
    smallest_ = std::ldexp(1.0, format.min_exponent());
    largest_ = format.largest();
  }

  /// Takes in one element.
  void see(double value, double radius) {
    const double magnitude = std::abs(value);
    if (magnitude < smallest_ || magnitude > largest_) return;
    if (radius < finest_ * magnitude) finest_ = radius / magnitude;
    // A double's bits, read as an integer, are its logarithm to within a few per cent.
    const double caught = std::min(radius + last_digit_ * magnitude, magnitude);
    if (std::isnan(caught) || caught == 0) return;
    logarithms_ +=
        static_cast<double>(std::bit_cast<int64_t>(caught) - std::bit_cast<int64_t>(magnitude));
    ++count_;
  }
  void merge(const Sharpness& other) {
    vacuous += other.vacuous;
    unspecified += other.unspecified;
    logarithms_ += other.logarithms_;
    count_ += other.count_;
    finest_ = std::min(finest_, other.finest_);
  }
  /// An error of one more digit than the radius outlasts the store's rounding.
  double resolution() const { return finest_ + last_digit_; }

  /// The geometric mean of that over the elements, of which none counts as over 1.
  GeometricMean typical_resolution() const {
    if (count_ == 0) return {};
    return {0x1p-52 * logarithms_ / static_cast<double>(count_), 1};
  }

  /// The elements for which nearly any result would do.
  int64_t vacuous = 0;
  int64_t unspecified = 0;

 private:
  double finest_ = HUGE_VAL;
  double logarithms_ = 0;
  int64_t count_ = 0;
  double last_digit_ = 0;
  double smallest_ = 1;
  double largest_ = HUGE_VAL;
};

/// Reads all of a result's bounds, from several threads, and shows each tile to `visit` with its
/// first index.
Sharpness survey(const BoundsTensor& bounds, const Shape& shape, DType dtype,
                 const std::function<void(int64_t, const Tile&)>& visit);

}  // namespace assay::oracle
