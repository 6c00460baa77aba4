#pragma once

#include <span>

#include "oracle/ops/ops.h"

namespace assay::oracle {

/// The largest q such that `term`, which is a normal number, is a multiple of 2^q.
int lowest_bit(double term);

/// What decides the error of a float sum, in whatever order it is taken.
struct SumFacts {
  static constexpr int kInexact = std::numeric_limits<int16_t>::min();

  int64_t count = 0;
  /// The terms that may differ from 0. Only they can cause a rounding.
  int64_t nonzero = 0;
  /// The sum of the terms' finite magnitudes.
  Real magnitude = 0;
  /// Every term is one known number, and a multiple of 2 to this power, unless that is kInexact.
  int quantum = std::numeric_limits<int16_t>::max();
  /// Whether each term is a product, which may round too.
  bool has_products = false;
  /// As a Ball has it.
  double reach = 0;
  /// For a pass of noise: the sum of the terms' squares, and the largest partial sum.
  double squares = 0;
  double peak = 0;
  /// The term that it starts from, if that is finite.
  double start = 0;
  /// For a matrix product whose terms are all powers of two or 0: no other term is smaller than
  /// this. It is 0 for any other sum.
  double least_power = 0;
};

/// The error of one step's sums.
class SumRule {
 public:
  explicit SumRule(const Step& step);

  /// Whether every partial sum is a normal number that the accumulator holds.
  bool is_exact(const SumFacts& facts) const;
  /// Sets tile[i] to a kernel's sum, given the exact one.
  void finish(const SumFacts& facts, const Ball& exact, Tile& tile, int64_t i) const;
  void finish(const SumFacts& facts, Bounds exact, Tile& tile, int64_t i) const;

  /// Whether this pass is for the bias of these sums, which takes their terms one by one.
  bool needs_terms() const;
  /// The systematic error that a serial sum of the terms may have.
  double bias_of(std::span<double> terms) const;

 private:
  bool fits_in_fp8_sums(const SumFacts& facts) const;
  double additions_in(const SumFacts& facts) const;
  double reach_of(const SumFacts& facts) const;
  Real worst_error(const SumFacts& facts) const;
  double deviation(const SumFacts& facts) const;
  double error_of_start_last(const SumFacts& facts, double sum, double radius) const;

  const Step& step_;
  /// The unit roundoff, the least normal number and the largest number of the accumulator.
  double unit_;
  Real smallest_;
  Real largest_;
};

/// Takes terms one at a time.
class Summation {
 public:
  explicit Summation(const Step& step, bool has_products = false);

  /// Takes in the element that the others are added to.
  void start_at(const Tile& tile, int64_t i);
  /// Takes in `count` elements of the tile.
  void add(const Tile& tile, int64_t first, int64_t count);
  /// Whether it is NaN, whatever else is added.
  bool is_settled() const { return slow_ && !slow_->has_numbers() && std::isnan(slow_->value); }
  /// Whether it may be NaN, and has no bound on some side. No finite term makes that worth judging.
  bool is_unbounded() const {
    return slow_ && slow_->may_be_nan && std::isfinite(slow_->value) && slow_->has_numbers() &&
           std::isinf(slow_->magnitude());
  }
  /// Takes in a term of such a sum by its true value alone. The sum may then be anything.
  void add_to_unbounded(double value) { slow_ = Bounds::anything(slow_->value + value); }
  /// Sets tile[i] to the sum so far.
  void total(Tile& tile, int64_t i);

 private:
  void add_slowly(const Bounds& term);
  double radius_of_terms() const;

  const Step& step_;
  SumRule rule_;
  SumFacts facts_;
  /// The terms that are finite balls, and the sum of the others.
  Ball fast_;
  std::optional<Bounds> slow_;
  /// The sum of the squares of those balls' radii.
  double radius_squares_ = 0;
  /// Kept only where the rule needs them.
  std::vector<double> terms_;
};

}  // namespace assay::oracle
