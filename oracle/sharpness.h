#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/dtype.h"
#include "oracle/offenders.h"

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

 private:
  double finest_ = HUGE_VAL;
  double logarithms_ = 0;
  int64_t count_ = 0;
  double last_digit_ = 0;
  double smallest_ = 1;
  double largest_ = HUGE_VAL;
};

/// For one result.
inline Outcome outcome_of(const Offenders& offenders, std::string_view name,
                          const HostTensor& result, const Sharpness& sharpness) {
  if (auto finding = offenders.finding(name, result)) return Outcome::failed(std::move(*finding));
  const int64_t elements = result.size();
  if (2 * sharpness.vacuous > elements) return {.undecided_results = {std::string(name)}};
  return {.verdict = Verdict::pass,
          .is_empty = elements == 0,
          .evidence = {.resolution = sharpness.resolution(),
                       .typical_resolution = sharpness.typical_resolution(),
                       .budget_used = offenders.budget_used()}};
}

}  // namespace assay::oracle
