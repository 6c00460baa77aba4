#pragma once

#include <algorithm>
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
    if (radius < finest_ * magnitude && magnitude >= smallest_ && magnitude <= largest_)
      finest_ = radius / magnitude;
  }
  void merge(const Sharpness& other) {
    vacuous += other.vacuous;
    finest_ = std::min(finest_, other.finest_);
  }
  /// An error of one more digit than the radius outlasts the store's rounding.
  double resolution() const { return finest_ + last_digit_; }

  /// The elements for which nearly any result would do.
  int64_t vacuous = 0;

 private:
  double finest_ = HUGE_VAL;
  double last_digit_ = 0;
  double smallest_ = 1;
  double largest_ = HUGE_VAL;
};

/// For one result.
inline Outcome outcome_of(const Offenders& offenders, std::string_view name,
                          const HostTensor& result, const Sharpness& sharpness) {
  if (auto finding = offenders.finding(name, result)) return Outcome::failed(std::move(*finding));
  const int64_t elements = result.size();
  if (2 * sharpness.vacuous > elements) return {.vacuous_result = std::string(name)};
  return {
      .verdict = Verdict::pass,
      .is_empty = elements == 0,
      .evidence = {.resolution = sharpness.resolution(), .budget_used = offenders.budget_used()}};
}

}  // namespace assay::oracle
