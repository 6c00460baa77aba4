#include <Eigen/Core>

#include "oracle/ops/summation.h"
#include "oracle/rules/rules.h"

namespace assay::oracle {
namespace {

/// A quotient by the length, which may itself round on its way to f32.
constexpr double kMeanUnits = kQuotient + 1;

struct Interval {
  double low;
  double value;
  double high;
};

using Array = Eigen::ArrayXd;

/// What the rows of one call have in common.
struct Norm {
  ErrorModel model;
  double eps;
  int64_t sum_depth;
  bool has_two_pass_variance;
  /// If so, a kernel may divide each term by the length, or keep a running mean.
  bool allows_rewrites;
};

/// A row's centre and the factor that normalises it, with what a kernel may get for each.
struct Normalization {
  double centre = 0;
  /// The error of a centred value is within the first, plus the second times |x| + |centre|.
  double least_drift = 0;
  double drift_slope = 0;
  /// 1 / sqrt(mean square + eps). Infinitely wide if a sum can overflow.
  Interval factor{};

  double drift(double x) const {
    return drift_slope == 0 ? least_drift
                            : least_drift + drift_slope * (std::abs(x) + std::abs(centre));
  }
};

/// The units of relative error, against the sum of magnitudes, in an f32 sum of these finite
/// products by any order whose chains are at most `depth` long. Counts only what can round.
double product_sum_units(const auto& terms, int64_t depth) {
  int64_t nonzero = 0;
  int quantum = 1023;
  double magnitude = 0;
  for (int64_t i = 0; i < terms.size(); ++i) {
    if (terms[i] == 0) continue;
    ++nonzero;
    quantum = std::min(quantum, lowest_bit(terms[i]));
    magnitude += std::abs(terms[i]);
  }
  // Then every term and every partial sum fits 24 bits.
  if (magnitude <= std::ldexp(1.0, quantum + 24)) return 0;
  return static_cast<double>(1 + std::min(depth, nonzero - 1));
}

Interval inverse_root(const Norm& norm, Interval mean_square) {
  const double eps = norm.eps;
  // Adding eps costs half a unit after the root, which may be a sqrt and then a quotient.
  const double growth = 1 + gamma(0.5 + kFunction + kFunction);
  const double lowest = std::max(mean_square.low, 0.0) + eps - norm.model.flush_loss(eps);
  return {1 / std::sqrt(mean_square.high + eps) / growth, 1 / std::sqrt(mean_square.value + eps),
          growth / std::sqrt(lowest)};
}

Normalization by_root_mean_square(const Norm& norm, const Array& x) {
  Normalization result{.least_drift = norm.model.flush_below};
  const auto squares = x.square();
  const auto n = static_cast<double>(x.size());
  const double mean = squares.sum() / n;
  if (!std::isfinite(mean) || mean == 0) {
    result.factor = inverse_root(norm, {mean, mean, mean});
    return result;
  }
  const double sum_units = norm.allows_rewrites ? static_cast<double>(1 + norm.sum_depth)
                                                : product_sum_units(squares, norm.sum_depth);
  const double growth = 1 + gamma(sum_units + kMeanUnits);
  // A subnormal square may round, or be flushed from the sum.
  const double lost =
      (squares < kSmallestNormal && x != 0).select(squares + norm.model.underflow, 0).sum() / n +
      kQuotient * norm.model.underflow + (norm.allows_rewrites ? n * norm.model.underflow : 0);
  result.factor = inverse_root(norm, {mean / growth - lost, mean, (mean + lost) * growth});
  if (mean * n * growth > kLargest) result.factor.high = kInfinity;
  return result;
}

/// How far a kernel's mean and deviation may be from the true ones.
struct MomentErrors {
  double mean;
  /// The deviation, before the roundings of its own sum.
  double lowest_sigma;
  double highest_sigma;
  double square_sum_units;
};

// The mean's error shifts every term alike, so it reaches the variance only as its square. On a
// probe that sums to 0 the mean is exact, and then the squares may be too.
MomentErrors two_pass_errors(const Norm& norm, const Array& x, double sigma, double underflow) {
  const double sum_units = product_sum_units(x, norm.sum_depth);
  const double sum_error = gamma(sum_units) * x.abs().mean();
  const double mean = sum_error + gamma(kMeanUnits) * (std::abs(x.mean()) + sum_error) + underflow;
  const bool is_mean_exact = sum_units == 0 && x.sum() == 0;
  // A term is otherwise two differences and their product.
  const double square_sum_units = is_mean_exact ? product_sum_units(x.square(), norm.sum_depth)
                                                : static_cast<double>(norm.sum_depth) + 3;
  return {mean, sigma, std::hypot(sigma, mean), square_sum_units};
}

// Covers two passes too. Welford's updates, serial or merged in a tree, feel the mean's error in
// first order, and are inexact even on integers, so probes earn nothing.
MomentErrors welford_errors(const Norm& norm, const Array& x, double sigma, double underflow) {
  const auto depth = static_cast<double>(norm.sum_depth);
  // Each link of the chain rounds a running sum or mean, which the root mean square bounds, and
  // each step rounds a difference and a quotient, whose squares add up to the variance.
  const double mean = gamma(depth + kMeanUnits) * std::sqrt(x.square().mean()) +
                      gamma(1 + kMeanUnits) * std::sqrt(depth) * sigma + underflow;
  // A term is two differences, their product, and a weight that is a quotient and a product.
  return {mean, std::max(sigma - mean, 0.0), sigma + mean, depth + 3 + (kQuotient + 1)};
}

Normalization by_deviation(const Norm& norm, const Array& x) {
  Normalization result;
  const auto n = static_cast<double>(x.size());
  result.centre = x.mean();
  const double variance = (x - result.centre).square().mean();
  const double underflow =
      2 * kSmallestNormal + kQuotient * norm.model.underflow * static_cast<double>(norm.sum_depth);
  const bool is_two_pass = norm.has_two_pass_variance && std::isfinite(variance);
  const MomentErrors errors =
      (is_two_pass ? two_pass_errors : welford_errors)(norm, x, std::sqrt(variance), underflow);
  result.least_drift = errors.mean;
  // The form x * factor - mean * factor rounds both, and once more with a scale folded in.
  result.drift_slope = 2 * kU;

  const double growth = 1 + gamma(errors.square_sum_units + kMeanUnits);
  const double lost = 2 * kSmallestNormal + kQuotient * norm.model.underflow;
  const double highest = std::pow(errors.highest_sigma, 2) * growth + lost;
  const double lowest = std::pow(errors.lowest_sigma, 2) / growth - lost;
  result.factor = inverse_root(norm, {lowest, variance, highest});
  // A merge may form the product of both counts and a squared difference before it divides.
  if (x.abs().sum() * growth > kLargest || highest * n * (n + 4) > kLargest) {
    result.factor.high = kInfinity;
  }
  return result;
}

/// Sets tile[i] to centred * factor * scale + bias, with the products in any order.
void set_affine(const Norm& norm, const Normalization& row, double scale, double bias, Tile& tile,
                int64_t i) {
  const ErrorModel& model = norm.model;
  const Interval& factor = row.factor;
  const double centred = tile[i].value - row.centre;
  const double drift = row.drift(tile[i].value);
  const double normal = centred * factor.value;
  Ball result{normal * scale + bias};
  // 0 / 0 is NaN only if the kernel's numerator is surely 0 too.
  const bool is_nan = std::isnan(normal) || std::isnan(scale) || std::isnan(bias);
  if ((factor.value == kInfinity && drift > 0) || (!is_nan && factor.high == kInfinity)) {
    tile.set(i, Bounds::anything(result.value));
    return;
  }
  const double spread = std::max(factor.high - factor.value, factor.value - factor.low);
  const double most = (std::abs(centred) + drift) * factor.high;
  // The subtraction and the two products.
  const double normal_radius = std::abs(centred) * spread + drift * factor.high + gamma(3) * most +
                               kQuotient * model.underflow;
  const double widest = std::max({most, std::abs(centred) + drift, factor.high}) * (1 + gamma(3));
  if (std::isfinite(result.value)) {
    result.radius = normal_radius * std::abs(scale) + kU * std::abs(bias) +
                    model.flush_loss(scale) * most + model.underflow * (widest + kQuotient);
    // The mean may be scaled apart from x.
    result.reach =
        std::max(widest, (std::abs(tile[i].value) + std::abs(row.centre)) * factor.high) *
        std::max(std::abs(scale), 1.0);
  }
  if (norm.allows_rewrites && row.centre != 0 && result.reach > kLargest) {
    tile.set(i, Bounds::anything(result.value));
    return;
  }
  if (is_nan || !(widest * std::abs(scale) > kLargest)) {
    tile.set(i, result);
    return;
  }
  // A product may overflow. The infinity then has the true sign, if that is known, and it gives
  // NaN on meeting 0 or its opposite.
  Bounds either = result.bounds();
  const bool has_sign = std::abs(normal) > normal_radius;
  if (!has_sign || normal * scale > 0) either.allow(kRealInfinity);
  if (!has_sign || normal * scale < 0) either.allow(-kRealInfinity);
  if (!has_sign || std::isinf(bias)) either.allow(NAN);
  tile.set(i, either);
}

/// The operands are x and eps, and then perhaps a scale and a bias.
template <Normalization (*Normalize)(const Norm&, const Array&)>
BoundsTensor normalized(const RuleCall& call) {
  const Contract& contract = call.step.contract();
  const Norm norm{call.step.math.model(), call.scalar(1), call.sum_depth(),
                  contract.has_two_pass_variance, contract.allows_rewrites()};
  const auto of_row = [norm, x = call.operands[0], cols = call.cols](int64_t row) {
    Array values(cols);
    x.for_each_tile(row * cols, cols, [&](int64_t offset, const Tile& tile) {
      for (int64_t i = 0; i < tile.size(); ++i) values[offset + i] = tile[i].value;
    });
    return Normalize(norm, values);
  };
  return from_row_summaries(
      call.operands[0], call.cols, of_row,
      [norm, in = call.operands](const Positions& wanted, const auto& row_at) {
        Tile tile = in[0].read(wanted);
        const Tile scale = in.size() > 2 ? in[2].read(wanted) : Tile();
        const Tile bias = in.size() > 3 ? in[3].read(wanted) : Tile();
        for (int64_t i = 0; i < tile.size(); ++i) {
          set_affine(norm, row_at(wanted[i]), in.size() > 2 ? scale[i].value : 1,
                     in.size() > 3 ? bias[i].value : 0, tile, i);
        }
        return tile;
      });
}

}  // namespace

std::vector<Rule> norm_rules() {
  return {{"rmsnorm", normalized<by_root_mean_square>}, {"layernorm", normalized<by_deviation>}};
}

}  // namespace assay::oracle
