#include "reports/statistics/shift.h"

#include <algorithm>
#include <boost/math/distributions/hypergeometric.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace assay {
namespace {

/// A centre, with the square of its standard error.
struct Centre {
  double value;
  double variance;
  double degrees_of_freedom;
};

std::vector<double> sorted(Values values) {
  std::vector<double> copy(values.begin(), values.end());
  std::ranges::sort(copy);
  return copy;
}

/// No time is believed to be known better than this, though every sample agree.
constexpr double kLeastReach = 1e-3;

/// Samples tie where a coarse clock or few digits have rounded them. Each may then be off by half
/// the least gap between them, and all in one direction, so more samples do not lessen that.
double variance_of_rounding(Values in_order) {
  if (std::ranges::adjacent_find(in_order) == in_order.end()) return 0;
  double gap = HUGE_VAL;
  for (size_t i = 1; i < in_order.size(); ++i) {
    if (in_order[i] > in_order[i - 1]) gap = std::min(gap, in_order[i] - in_order[i - 1]);
  }
  return std::isfinite(gap) ? gap * gap / 12 : 0;
}

Centre trimmed_mean(Values values) {
  std::vector<double> x = sorted(values);
  const double rounding = variance_of_rounding(x);
  const size_t cut = x.size() / 5;
  const size_t kept = x.size() - 2 * cut;
  const double mean = Moments::of(std::span(x).subspan(cut, kept)).mean;
  const double lowest = x[cut];
  const double highest = x[cut + kept - 1];
  for (double& value : x) value = std::clamp(value, lowest, highest);
  const double squares = std::pow(Moments::of(x).deviation, 2) * static_cast<double>(x.size() - 1);
  const auto count = static_cast<double>(kept);
  return {mean, squares / (count * (count - 1)) + rounding, count - 1};
}

Centre plain_mean(const Moments& moments) {
  const auto count = static_cast<double>(moments.count);
  return {moments.mean, moments.deviation * moments.deviation / count, count - 1};
}

Centre difference(const Centre& a, const Centre& b) {
  const double variance = a.variance + b.variance;
  const double share = variance > 0 ? a.variance / variance : 0.5;
  return {b.value - a.value, variance,
          1 / (share * share / a.degrees_of_freedom +
               (1 - share) * (1 - share) / b.degrees_of_freedom)};
}

Shift interval_around(const Centre& centre, double alpha) {
  const double reach = std::max(
      kLeastReach, critical_t(centre.degrees_of_freedom, alpha) * std::sqrt(centre.variance));
  return {centre.value, centre.value - reach, centre.value + reach};
}

/// The least count of one side's values that the `fastest` of all reach with a chance of `alpha` at
/// most, were the sides alike.
std::optional<unsigned> surprising_count(unsigned own, unsigned all, unsigned fastest,
                                         double alpha) {
  const boost::math::hypergeometric_distribution<> counts(own, fastest, all);
  const auto [least, most] = support(counts);
  std::optional<unsigned> found;
  double tail = 0;
  for (auto count = most; count > least && (tail += pdf(counts, count)) <= alpha; --count)
    found = static_cast<unsigned>(count);
  return found;
}

}  // namespace

Moments Moments::of(Values values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : 0, values.size()};
}

Moments Moments::with(const Moments& other) const {
  const auto m = static_cast<double>(count);
  const auto n = static_cast<double>(other.count);
  const double gap = other.mean - mean;
  const double squares = (m - 1) * deviation * deviation +
                         (n - 1) * other.deviation * other.deviation + gap * gap * m * n / (m + n);
  return {mean + gap * n / (m + n), std::sqrt(squares / (m + n - 1)), count + other.count};
}

double critical_t(double degrees_of_freedom, double alpha) {
  return quantile(complement(boost::math::students_t(degrees_of_freedom), alpha / 2));
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1 ? *middle
                                : std::midpoint(*middle, *std::max_element(values.begin(), middle));
}

Shift shift_of_means(const Moments& before, const Moments& after, double alpha) {
  return interval_around(difference(plain_mean(before), plain_mean(after)), alpha);
}

Shift shift_of_trimmed_means(Values before, Values after, bool is_paired, double alpha) {
  if (!is_paired)
    return interval_around(difference(trimmed_mean(before), trimmed_mean(after)), alpha);
  std::vector<double> differences;
  std::ranges::transform(after, before, std::back_inserter(differences), std::minus());
  return interval_around(trimmed_mean(differences), alpha);
}

// With the true shift taken out, `before` has at least b of the k fastest just if its b-th value is
// below the (k + 1 - b)-th of `after`. So those two bound the shift.
std::optional<Shift> shift_of_fast_ends(Values before, Values after, double alpha) {
  const std::vector<double> x = sorted(before);
  const std::vector<double> y = sorted(after);
  const auto all = static_cast<unsigned>(x.size() + y.size());
  for (unsigned fastest = std::max(1U, all / 10); fastest <= all / 2; ++fastest) {
    const auto of_x = surprising_count(x.size(), all, fastest, alpha / 2);
    const auto of_y = surprising_count(y.size(), all, fastest, alpha / 2);
    if (!of_x || !of_y) continue;
    const double low = y[fastest - *of_x] - x[*of_x - 1];
    const double high = y[*of_y - 1] - x[fastest - *of_y];
    const double middle = y[y.size() * (fastest - 1) / all] - x[x.size() * (fastest - 1) / all];
    // Rounding to a step moves a difference by up to that step.
    const double step = std::sqrt(12 * std::max(variance_of_rounding(x), variance_of_rounding(y)));
    const double estimate = std::clamp(middle, low, high);
    return Shift{estimate, std::min(low - step, estimate - kLeastReach),
                 std::max(high + step, estimate + kLeastReach)};
  }
  return std::nullopt;
}

Shift estimate_shift(Values before, Values after, bool is_paired, double alpha) {
  const Shift central = shift_of_trimmed_means(before, after, is_paired, alpha / 2);
  const std::optional<Shift> other =
      is_paired ? shift_of_fast_ends(before, after, alpha / 2)
                : shift_of_means(Moments::of(before), Moments::of(after), alpha / 2);
  // If they disagree, then only some samples have changed, and the bulk of them has the say.
  const bool agrees = other && other->low <= central.high && other->high >= central.low;
  return agrees && other->width() < central.width() ? *other : central;
}

}  // namespace assay
