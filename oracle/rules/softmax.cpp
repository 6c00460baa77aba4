#include "oracle/rules/rules.h"

namespace assay::oracle {
namespace {

/// exp of anything lower is under half the smallest subnormal, so it is 0 and adds exactly.
constexpr double kVanishes = -104;
/// Below this, five terms of the series give exp to the last bit of a double.
constexpr double kShortSeries = 0x1p-10;

/// A logit's true value, and how far below and above that a kernel may hold it.
struct Logit {
  double value;
  double below;
  double above;
  bool may_be_nan;

  Logit(const Tile& tile, int64_t i)
      : value(tile[i].value), below(tile[i].radius), above(below), may_be_nan(std::isnan(value)) {
    if (tile[i].is_held()) return;
    const Bounds x = tile.bounds(i).hull();
    may_be_nan = may_be_nan || x.may_be_nan;
    below = x.low == x.value ? 0 : static_cast<double>(x.value - x.low);
    above = x.high == x.value ? 0 : static_cast<double>(x.high - x.value);
  }
  bool is_exact() const { return below == 0 && above == 0; }
};

/// exp(x - peak), with bounds on what a kernel computes for it.
struct Weight {
  double value = 0;
  double low = 0;
  double high = 0;
  bool can_round = false;
};

/// What the elements of a row need to know of it.
struct Row {
  enum State : uint8_t { defined, undefined, unknown };

  State state = defined;
  double peak = -kInfinity;
  /// How far a kernel's maximum may be from that.
  double doubt = 0;
  /// The sum of the weights but one of the peak's, which keeps the digits of a small sum.
  double rest = 0;
  double sum_low = 0;
  double sum_high = 0;

  double sum() const { return 1 + rest; }

  Weight weigh(const ErrorModel& model, const Logit& x) const {
    const double shifted = x.value - peak;
    if (shifted == -kInfinity) return {};
    // The subtraction and exp's slope; x and the maximum rounding apart, if each is prescaled; and
    // exp itself. Equal arguments round alike, and exp(0) is 1.
    const double slack = shifted == 0 && doubt == 0
                             ? 0
                             : gamma(1 + model.exp_slope) * (2 * doubt - shifted) +
                                   kU * (std::abs(x.value) + std::abs(peak) + 2 * doubt) +
                                   gamma(kFunction) + 2 * model.flush_below;
    const double down = slack + x.below;
    const double up = slack + x.above;
    const bool counts = shifted + up + doubt > kVanishes;
    if (shifted + up < -700) return {};
    const double value = std::exp(shifted);
    if (down != up || up >= kShortSeries)
      return {value, std::exp(shifted - down), std::exp(shifted + up), counts};
    const double even = 1 + up * up * (1.0 / 2 + up * up * (1.0 / 24));
    const double odd = up * (1 + up * up * (1.0 / 6));
    return {value, value * (even - odd), value * (even + odd), counts};
  }

  void find_peak(const Tile& tile) {
    for (int64_t i = 0; i < tile.size(); ++i) {
      const Logit x(tile, i);
      if (tile[i].radius == 0 && !(x.value < kInfinity)) state = undefined;
      if (state == defined && (x.may_be_nan || !(x.value + x.above < kLargest * 2) ||
                               (x.value == -kInfinity && !x.is_exact())))
        state = unknown;
      peak = std::max(peak, x.value);
    }
  }

  void find_doubt(const Tile& tile) {
    for (int64_t i = 0; i < tile.size(); ++i) {
      const Logit x(tile, i);
      doubt = std::max({doubt, x.value + x.above - peak, x.value == peak ? x.below : 0});
    }
  }
};

Row summarize(const BoundsTensor& x, int64_t first, int64_t cols, const ErrorModel& model,
              int64_t depth) {
  Row row;
  // A row that fits one tile is read once.
  const Tile whole = cols <= 4 * Tile::kLength ? x.read(first, cols) : Tile();
  const auto for_each_tile = [&](const auto& visit) {
    if (whole.size() > 0) return visit(whole);
    x.for_each_tile(first, cols, [&](int64_t /*offset*/, const Tile& tile) { visit(tile); });
  };
  for_each_tile([&](const Tile& tile) { row.find_peak(tile); });
  if (row.state == Row::defined && row.peak == -kInfinity) row.state = Row::undefined;
  if (row.state != Row::defined) return row;
  if (!x.traits.is_exact) for_each_tile([&](const Tile& tile) { row.find_doubt(tile); });

  int64_t live = 0;
  int64_t ties = 0;
  for_each_tile([&](const Tile& tile) {
    for (int64_t i = 0; i < tile.size(); ++i) {
      const Weight weight = row.weigh(model, {tile, i});
      const bool is_peak = tile[i].value == row.peak;
      live += weight.can_round ? 1 : 0;
      row.rest += is_peak && ties == 0 ? 0 : weight.value;
      ties += is_peak ? 1 : 0;
      row.sum_low += weight.low;
      row.sum_high += weight.high;
    }
  });
  // An online softmax rescales its sum, by a product with an exp, only when the maximum grows.
  const int64_t additions = std::min(depth, live - 1);
  const int64_t rescalings = std::min(depth, live - (row.doubt == 0 ? ties : 1));
  const double growth =
      1 + gamma(static_cast<double>(additions) + (kFunction + 1) * static_cast<double>(rescalings));
  row.sum_high *= growth;
  row.sum_low /= growth;
  if (!std::isfinite(row.sum_high / row.sum_low)) row.state = Row::unknown;
  return row;
}

/// The error of a row's log-sum-exp, beyond that of its sum.
double radius_of_logarithm(const ErrorModel& model, const Row& row) {
  const double log_high = std::log(row.sum_high) + row.doubt;
  // A fused prescale shifts every exponent by the rounding of the maximum, which cancels in a
  // quotient but not in a logarithm, and leaves the maximum's own exp inexact. Adding the maximum
  // to the logarithm first rounds no more.
  const double peak_rounding =
      (kU * (std::abs(row.peak) + log_high) + gamma(kFunction)) * (1 + gamma(model.log_units));
  return peak_rounding + gamma(model.log_units) * log_high + model.log_absolute +
         3 * model.flush_below;
}

struct Summary {
  Row row;
  /// For softmax: the factor by which each share may be off.
  double growth = 1;
  /// For log_softmax: the logarithm of the sum.
  Ball log_sum;
};

double growth_of(const ErrorModel& model, const Row& row, bool may_use_logarithm) {
  // The quotient; one rescaling of the numerator; and the exp of the maximum itself, whose argument
  // a fused prescale leaves just off 0.
  const double growth = 1 + gamma(kQuotient + (kFunction + 1) + kFunction);
  if (!may_use_logarithm) return growth;
  // In exp(x - lse) the logarithm is a part of each exponent, and lse may be prescaled apart.
  return growth * std::exp(radius_of_logarithm(model, row) + 2 * kU * std::abs(row.peak) +
                           gamma(2 + model.exp_slope) * std::log(row.sum_high));
}

Ball log_sum_of(const ErrorModel& model, const Row& row) {
  const double value = std::log1p(row.rest);
  return {value, std::max(std::log(row.sum_high) - value, value - std::log(row.sum_low)) +
                     radius_of_logarithm(model, row)};
}

Ball share(const ErrorModel& model, const Summary& summary, const Logit& x) {
  if (x.value == -kInfinity) return {};
  const Row& row = summary.row;
  const Weight weight = row.weigh(model, x);
  const double value = weight.value / row.sum();
  return {value, std::max(weight.high * summary.growth / row.sum_low - value,
                          value - weight.low / (summary.growth * row.sum_high)) +
                     (kFunction + kQuotient) * model.underflow};
}

Ball log_share(const Summary& summary, const Logit& x) {
  const double shifted = x.value - summary.row.peak;
  if (std::isinf(shifted)) return {shifted};
  const double own = std::max(x.below, x.above);
  return {shifted - summary.log_sum.value, summary.log_sum.radius + own + kU * (own - shifted)};
}

template <bool IsLogarithm>
BoundsTensor softmax(const RuleCall& call) {
  const BoundsTensor x = call.operands[0];
  const ErrorModel model = call.step.math.model();
  const bool is_stable = call.step.contract().allows_rewrites();
  const auto of_row = [=, cols = call.cols, depth = call.sum_depth()](int64_t index) {
    Summary summary{summarize(x, index * cols, cols, model, depth)};
    if (is_stable && summary.row.state == Row::defined &&
        std::abs(summary.row.peak) >= kLargestPrescaled)
      summary.row.state = Row::unknown;
    if constexpr (IsLogarithm) {
      summary.log_sum = log_sum_of(model, summary.row);
    } else {
      summary.growth = growth_of(model, summary.row, is_stable);
    }
    return summary;
  };
  return from_row_summaries(
      x, call.cols, of_row, [=, step = call.step](const Positions& wanted, const auto& summary_at) {
        Tile tile = x.read(wanted);
        for (int64_t i = 0; i < tile.size(); ++i) {
          const Summary& summary = summary_at(wanted[i]);
          const Logit own(tile, i);
          Ball result{NAN};
          if (summary.row.state != Row::undefined)
            result = IsLogarithm ? log_share(summary, own) : share(model, summary, own);
          if (summary.row.state == Row::unknown || !(result.radius < kInfinity)) {
            tile.set(i, step.noting(Bounds::anything(result.value)));
          } else {
            tile.set(i, result);
          }
        }
        return tile;
      });
}

}  // namespace

std::vector<Rule> softmax_rules() {
  return {{"softmax", softmax<false>, false}, {"log_softmax", softmax<true>, false}};
}

}  // namespace assay::oracle
