#pragma once

#include "oracle/bounds/arithmetic.h"

namespace assay::oracle {

/// What decides the error of a float sum, in whatever order it is taken.
struct SumFacts {
  /// The terms that may differ from 0. Only they can cause a rounding.
  int64_t nonzero = 0;
  /// Of the terms' finite magnitudes.
  Real magnitude = 0;
  /// Every term is one known number, and a multiple of 2 to this power. Unset if not.
  std::optional<int> quantum = std::numeric_limits<int16_t>::max();
  /// Whether each term is a product, which may round too.
  bool has_products = false;

  void add(const Bounds& term);
  /// Whether every partial sum is a normal number that the format holds.
  bool is_exact(const Arithmetic& arithmetic) const;
  /// Widens the exact sum's bounds to those of a kernel's.
  Bounds widen(const Arithmetic& arithmetic, Bounds exact) const;
};

/// Takes terms one at a time.
class Summation {
 public:
  explicit Summation(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}

  void add(const Bounds& term);
  void add_product(const Bounds& a, const Bounds& b);
  /// Whether it is NaN, whatever else is added.
  bool is_settled() const {
    return special_ && !special_->has_numbers() && std::isnan(special_->value);
  }
  Bounds total() const;

 private:
  const Arithmetic& arithmetic_;
  Bounds exact_ = Bounds::exactly(0);
  /// The terms that may be infinite or NaN are summed apart, because long double arithmetic on
  /// those is very slow on Intel's processors.
  std::optional<Bounds> special_;
  SumFacts facts_;
};

}  // namespace assay::oracle
