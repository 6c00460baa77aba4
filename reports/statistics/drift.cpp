#include "reports/statistics/drift.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace assay {
namespace {

constexpr size_t kShortestDrift = 10;

/// Level up to the point `from`, straight from there to the point `to`, and level after it.
struct Ramp {
  size_t from = 0;
  size_t to = 0;
  double start = 0;
  double slope = 0;
  /// How much it lowers the sum of squared residuals, compared with one level.
  double gain = 0;

  double at(size_t i) const {
    return start + slope * static_cast<double>(std::clamp(i, from, to) - from);
  }
};

/// Fits any ramp by least squares, in constant time.
class RampFitter {
 public:
  explicit RampFitter(Values y) : size_(y.size()), sums_{0}, moments_{0} {
    for (size_t i = 0; i < size_; ++i) {
      sums_.push_back(sums_.back() + y[i]);
      moments_.push_back(moments_.back() + static_cast<double>(i) * y[i]);
    }
  }

  Ramp fit(size_t from, size_t to) const {
    // The regressor x counts the steps that a point is up the ramp.
    const auto count = static_cast<double>(size_);
    const auto top = static_cast<double>(to - from);
    const auto on_top = static_cast<double>(size_ - to);
    const double sum_x = top * (top - 1) / 2 + on_top * top;
    const double sum_xx = top * (top - 1) * (2 * top - 1) / 6 + on_top * top * top;
    const double sum_xy = moments_[to] - moments_[from] -
                          static_cast<double>(from) * (sums_[to] - sums_[from]) +
                          top * (sums_[size_] - sums_[to]);
    const double spread = sum_xx - sum_x * sum_x / count;
    const double slope = (sum_xy - sum_x * sums_[size_] / count) / spread;
    return {from, to, (sums_[size_] - slope * sum_x) / count, slope, slope * slope * spread};
  }

  /// Moves each end in turn to its best place.
  Ramp best() const {
    constexpr int kRounds = 4;
    Ramp best = fit(0, size_ - 1);
    const auto offer = [&](const Ramp& other) { best = other.gain > best.gain ? other : best; };
    for (int round = 0; round < kRounds; ++round) {
      for (size_t from = 0; from + kShortestDrift <= best.to; ++from) offer(fit(from, best.to));
      for (size_t to = best.from + kShortestDrift; to < size_; ++to) offer(fit(best.from, to));
    }
    return best;
  }

 private:
  size_t size_;
  /// Of the values before each point, and of each of those times its index.
  std::vector<double> sums_;
  std::vector<double> moments_;
};

}  // namespace

double long_run_variance(Values residuals, double degrees_of_freedom) {
  double squares = 0;
  double products = 0;
  for (double previous = 0; const double residual : residuals) {
    squares += residual * residual;
    products += residual * std::exchange(previous, residual);
  }
  const double correlation = squares > 0 ? std::clamp(products / squares, 0.0, 0.9) : 0;
  return std::max(kLeastNoise * kLeastNoise,
                  squares / degrees_of_freedom * (1 + correlation) / (1 - correlation));
}

std::optional<ChangePoint> find_drift(Values y, double least_change, double alpha) {
  if (y.size() <= kShortestDrift) return std::nullopt;
  const Ramp ramp = RampFitter(y).best();
  if (std::abs(ramp.at(ramp.to) - ramp.start) < least_change) return std::nullopt;
  std::vector<double> residuals;
  for (size_t i = 0; i < y.size(); ++i) residuals.push_back(y[i] - ramp.at(i));
  // Two ends and two levels were fitted, and the ramp is the best of many.
  const auto count = static_cast<double>(y.size());
  const double critical = critical_t(count - 4, alpha / count);
  if (ramp.gain < critical * critical * long_run_variance(residuals, count - 4))
    return std::nullopt;
  return ChangePoint{ramp.from + 1, ramp.from + 1, ramp.to, ramp.start, ramp.at(ramp.to), ramp.to};
}

}  // namespace assay
