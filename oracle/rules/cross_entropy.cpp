#include <Eigen/Core>

#include "oracle/rules/rules.h"

namespace assay::oracle {
namespace {

using RealArray = Eigen::Array<Real, Eigen::Dynamic, 1>;

/// One logit of a row, and the others as their peak and the sum of exp(x - peak).
class Logits {
 public:
  /// Takes in a piece. `target` counts from its start, and may lie outside it. Double is much the
  /// faster, and enough unless `is_wide`.
  void add(RealArray x, int64_t target, bool is_wide) {
    has_nan_ = has_nan_ || x.isNaN().any();
    if (target >= 0 && target < x.size()) own_ = std::exchange(x[target], -kRealInfinity);
    const Real earlier_peak = std::exchange(peak_, std::max(peak_, x.maxCoeff()));
    if (has_nan_ || !std::isfinite(peak_)) return;
    if (weight_ > 0) weight_ *= std::exp(earlier_peak - peak_);
    weight_ += is_wide ? (x - peak_).exp().sum()
                       : (x - peak_).cast<double>().exp().eval().cast<Real>().sum();
  }

  Real own() const { return own_; }
  Real peak() const { return std::max(own_, peak_); }
  bool is_defined() const { return !has_nan_ && peak() < kRealInfinity; }

  /// With `own` as the target's logit.
  Real loss(Real own) const {
    if (own == -kRealInfinity) return peak_ == own ? Real{NAN} : kRealInfinity;
    if (own > peak_) return std::log1p(weight_ > 0 ? weight_ * std::exp(peak_ - own) : 0);
    return (peak_ - own) + std::log(weight_ + std::exp(own - peak_));
  }

 private:
  Real own_ = -kRealInfinity;
  Real peak_ = -kRealInfinity;
  Real weight_ = 0;
  bool has_nan_ = false;
};

/// A row's true logits and the two ends of their bounds, for one target.
struct LogitRow {
  Logits value;
  Logits low;
  Logits high;
  /// As an op's are.
  bool is_exact = true;
  bool may_be_nan = false;

  LogitRow(const BoundsTensor& logits, int64_t first, int64_t cols, int64_t target, bool is_wide) {
    logits.for_each_tile(first, cols, [&](int64_t start, const Tile& tile) {
      Eigen::Array<Real, Eigen::Dynamic, 3> piece(tile.size(), 3);
      for (int64_t i = 0; i < tile.size(); ++i) {
        if (const double exact = tile[i].value; tile[i].radius == 0 && !std::isnan(exact)) {
          piece.row(i).setConstant(exact);
          continue;
        }
        const Bounds x = tile.bounds(i).hull();
        piece.row(i) << x.value, x.low, x.high;
        is_exact = is_exact && x.low == x.value && x.high == x.value;
        may_be_nan = may_be_nan || x.may_be_nan;
      }
      value.add(piece.col(0), target - start, is_wide);
      if (is_exact) {
        low = high = value;
        return;
      }
      low.add(piece.col(1), target - start, is_wide);
      high.add(piece.col(2), target - start, is_wide);
    });
  }

  /// For certain: a logit is either +inf or NaN, or all are -inf.
  bool is_nan() const { return low.peak() == kRealInfinity || high.peak() == -kRealInfinity; }
};

/// What a stable kernel's loss may be off by, besides the roundings of the loss itself.
Real loss_error(const Step& step, const LogitRow& row, int64_t cols) {
  const Arithmetic& arithmetic = step.math;
  const ErrorModel& model = arithmetic.model();
  const auto others = static_cast<Real>(cols - 1);
  const Real chain =
      std::min(static_cast<Real>(arithmetic.contract().sum_depth.value_or(cols)), others);
  const Real peak = std::max(std::abs(row.low.peak()), std::abs(row.high.peak()));
  if (arithmetic.contract().allows_rewrites() && peak * arithmetic.unit() >= kLargestPrescaled * kU)
    return kRealInfinity;
  // In a half, it may round the shifted logits and their multiples, the weights, their sum and its
  // logarithm, and then that plus the peak. The weights of f16 may underflow too.
  Real in_half = step.half_unit() * (4 * std::log1p(others) + 3 * peak + 3);
  if (step.leeway.half) in_half += others * format_of(*step.leeway.half).smallest_subnormal();
  if (const DType accumulator = arithmetic.contract().accumulator; is_half(accumulator))
    in_half += chain * unit_of(accumulator);
  // Under softmax's own weights, the mean distance below the peak is at most log(cols).
  return arithmetic.gamma(model.exp_slope + model.log_units + 4) * std::log1p(others) +
         arithmetic.gamma(4) * peak + arithmetic.gamma(2 * kFunction + (kFunction + 2) * chain) +
         model.log_absolute + in_half;
}

// The loss rises with every logit but the target's, and falls with that one.
Bounds loss_of(const Step& step, const BoundsTensor& logits, int64_t first, int64_t cols,
               int64_t target) {
  const Arithmetic& arithmetic = step.math;
  if (target < 0 || target >= cols) return Bounds::exactly(NAN);
  const LogitRow row(logits, first, cols, target, arithmetic.dtype() == DType::f64);
  if (row.is_nan()) return Bounds::exactly(NAN);
  Bounds loss =
      Bounds::exactly(row.value.is_defined() ? row.value.loss(row.value.own()) : Real{NAN});
  if (row.high.peak() == kRealInfinity || row.low.peak() == -kRealInfinity)
    return Bounds::anything(loss.value);
  if (!row.is_exact) {
    loss.include(row.low.loss(row.high.own()));
    loss.include(row.high.loss(row.low.own()));
  }
  loss.may_be_nan = loss.may_be_nan || row.may_be_nan;
  const Real error = loss_error(step, row, cols);
  if (std::isinf(error)) return Bounds::anything(loss.value);
  const Real relative = arithmetic.gamma(2) + step.half_unit();
  loss.low = loss.low * (1 - relative) - error;
  loss.high = loss.high * (1 + relative) + error;
  return loss;
}

}  // namespace

BoundsTensor cross_entropy(const Step& step, const BoundsTensor& logits,
                           const BoundsTensor& targets, int64_t cols) {
  return one_for_each_row(logits, targets.size(), cols, [=](int64_t row, Tile& tile, int64_t i) {
    const auto loss_at = [&](int64_t at) { return loss_of(step, logits, row * cols, cols, at); };
    const Bounds target = targets[row];
    // Every target out of range gives what -1 or cols does.
    const auto clamped = [&](Real at) {
      return static_cast<int64_t>(std::clamp<Real>(at, -1, static_cast<Real>(cols)));
    };
    Bounds loss = loss_at(clamped(target.value));
    for (int64_t other = clamped(target.low);
         target.low < target.high && other <= clamped(target.high); ++other)
      loss.include(loss_at(other));
    tile.set(i, loss);
  });
}

}  // namespace assay::oracle
