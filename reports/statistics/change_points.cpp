#include "reports/statistics/change_points.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "reports/statistics/drift.h"

namespace assay {
namespace {

constexpr size_t kShortestLevel = kFewestForAChange / 2;
/// For one that another follows. A long series has room for a few spikes to meet by chance.
constexpr size_t kShortestPassingLevel = 5;
/// For a whole series. A report has hundreds, and should seldom flag any by chance.
constexpr double kFalseAlarms = 0.003;
/// A drift gathers evidence with every run, so its test can be far stricter.
constexpr double kFalseDrifts = kFalseAlarms / 100;
/// In deviations from the median of a point's neighbours.
constexpr double kSpike = 3.5;
constexpr double kDeviationsPerMedian = 1.4826;

/// From differences of neighbours, which a step hardly affects. Spikes are cut off.
double noise_of(Values y) {
  std::vector<double> gaps;
  for (size_t i = 1; i < y.size(); ++i)
    gaps.push_back(std::abs(y[i] - y[i - 1]) / std::numbers::sqrt2);
  return std::max(kLeastNoise, kDeviationsPerMedian * median(gaps));
}

/// A spike is far from what came before it, and from what comes after.
bool is_spike(Values y, size_t i, double noise) {
  constexpr size_t kSide = 5;
  const auto is_far_from = [&](Values side) {
    const double centre = median({side.begin(), side.end()});
    std::vector<double> distances;
    for (const double value : side) distances.push_back(std::abs(value - centre));
    // A slowdown may bring far more noise with it, or go on growing.
    const double own_noise = kDeviationsPerMedian * median(distances);
    return std::abs(y[i] - centre) > kSpike * (own_noise > 3 * noise ? own_noise : noise);
  };
  const Values earlier = y.first(i).last(std::min(i, kSide));
  const Values later = y.subspan(i + 1, std::min(y.size() - i - 1, kSide));
  // Near an end, the runs at that end stand in for the short side.
  return is_far_from(earlier.size() < kShortestLevel ? y.first(kSide) : earlier) &&
         is_far_from(later.size() < kShortestLevel ? y.last(kSide) : later);
}

/// Fits levels to a series that has no spikes.
class Levels {
 public:
  Levels(Values y, double noise) : y_(y), sums_(y.size() + 1), cuts_{0, y.size()} {
    std::partial_sum(y.begin(), y.end(), sums_.begin() + 1);
    propose(noise);
  }

  /// Drops the cuts that the data do not bear out, the weakest first.
  void prune(double least_step) {
    while (cuts_.size() > 2) {
      const double critical =
          critical_t(degrees_of_freedom(), kFalseAlarms / static_cast<double>(y_.size()));
      for (size_t i = 1; i + 1 < cuts_.size(); ++i)
        cuts_[i] = best_split(cuts_[i - 1], cuts_[i + 1]).at;
      const double least_gain = critical * critical * variance();
      std::optional<size_t> weakest;
      for (size_t i = 1; i + 1 < cuts_.size(); ++i) {
        const bool is_weak = gain_of(i) < least_gain ||
                             std::abs(level(i) - level(i - 1)) < least_step || is_burst(i);
        if (is_weak && (!weakest || gain_of(i) < gain_of(*weakest))) weakest = i;
      }
      if (!weakest) return;
      cuts_.erase(cuts_.begin() + static_cast<ptrdiff_t>(*weakest));
    }
  }

  /// The steps between levels and the drifts within them, in order. They are by positions in this
  /// series, with levels that are logarithms.
  std::vector<ChangePoint> changes(double least_change) const {
    std::vector<ChangePoint> all;
    const double noise_variance = variance();
    for (size_t i = 0; i + 1 < cuts_.size(); ++i) {
      const size_t begin = cuts_[i];
      const auto drift =
          find_drift(y_.subspan(begin, cuts_[i + 1] - begin), least_change, kFalseDrifts);
      if (i > 0) {
        // A step leads from where one drift ends to where the next begins.
        ChangePoint step = locate(i, noise_variance);
        if (!all.empty() && all.back().is_drift()) step.before = all.back().after;
        if (drift) step.after = drift->before;
        if (std::abs(step.after - step.before) >= least_change) all.push_back(step);
      }
      if (drift) {
        all.push_back({begin + drift->first, begin + drift->earliest, begin + drift->latest,
                       drift->before, drift->after, begin + drift->last});
      }
    }
    return all;
  }

 private:
  struct Split {
    size_t begin;
    size_t at;
    size_t end;
    double gain;
  };

  double mean(size_t begin, size_t end) const {
    return (sums_[end] - sums_[begin]) / static_cast<double>(end - begin);
  }
  double level(size_t i) const { return mean(cuts_[i], cuts_[i + 1]); }

  /// Spikes that meet can pass for a level, along with the ordinary runs between them.
  bool is_burst(size_t i) const {
    if (i + 2 >= cuts_.size()) return false;
    const double own = level(i);
    const double earlier = level(i - 1);
    size_t moved = 0;
    for (size_t at = cuts_[i]; at < cuts_[i + 1] && moved < kShortestPassingLevel; ++at)
      moved += std::abs(y_[at] - own) < std::abs(y_[at] - earlier) ? 1 : 0;
    return moved < kShortestPassingLevel;
  }

  /// How much two levels lower the sum of squared residuals.
  double gain(size_t begin, size_t at, size_t end) const {
    const double step = mean(at, end) - mean(begin, at);
    return step * step * static_cast<double>((at - begin) * (end - at)) /
           static_cast<double>(end - begin);
  }
  double gain_of(size_t i) const { return gain(cuts_[i - 1], cuts_[i], cuts_[i + 1]); }

  Split best_split(size_t begin, size_t end) const {
    Split best{begin, begin + kShortestLevel, end, 0};
    for (size_t at = begin + kShortestLevel; at + kShortestLevel <= end; ++at) {
      if (const double here = gain(begin, at, end); here > best.gain) best = {begin, at, end, here};
    }
    return best;
  }

  /// Seeded binary segmentation. Its short intervals show a level that was soon undone.
  void propose(double noise) {
    std::vector<Split> splits;
    for (size_t length = y_.size(); length >= 2 * kShortestLevel; length = length * 2 / 3) {
      for (size_t begin = 0; begin + length < y_.size() + length / 2; begin += length / 2) {
        const size_t end = std::min(begin + length, y_.size());
        if (const Split split = best_split(end - length, end); split.gain > 12 * noise * noise)
          splits.push_back(split);
      }
    }
    std::ranges::sort(splits, std::greater(), &Split::gain);
    std::set<size_t> cuts(cuts_.begin(), cuts_.end());
    for (const Split& split : splits) {
      if (*cuts.upper_bound(split.begin) >= split.end) cuts.insert(split.at);
    }
    cuts_.assign(cuts.begin(), cuts.end());
  }

  double degrees_of_freedom() const { return static_cast<double>(y_.size() + 1 - cuts_.size()); }

  double variance() const {
    std::vector<double> residuals;
    for (size_t i = 0; i + 1 < cuts_.size(); ++i) {
      for (size_t at = cuts_[i]; at < cuts_[i + 1]; ++at) residuals.push_back(y_[at] - level(i));
    }
    return long_run_variance(residuals, degrees_of_freedom());
  }

  /// Widens a range around the cut until it has 95% of the likelihood.
  ChangePoint locate(size_t i, double noise_variance) const {
    const size_t begin = cuts_[i - 1];
    const size_t end = cuts_[i + 1];
    const auto likelihood = [&](size_t at) {
      return std::exp(std::min(0.0, gain(begin, at, end) - gain_of(i)) / (2 * noise_variance));
    };
    double total = 0;
    for (size_t at = begin + 1; at < end; ++at) total += likelihood(at);
    ChangePoint change{cuts_[i], begin + 1, end - 1, level(i - 1), level(i)};
    for (double tail = 0; (tail += likelihood(change.earliest)) < 0.025 * total;) ++change.earliest;
    for (double tail = 0; (tail += likelihood(change.latest)) < 0.025 * total;) --change.latest;
    change.earliest = std::min(change.earliest, change.first);
    change.latest = std::max(change.latest, change.first);
    return change;
  }

  Values y_;
  std::vector<double> sums_;
  /// Where each level begins, and then the end.
  std::vector<size_t> cuts_;
};

/// `y` holds the points since the last step.
std::optional<double> find_late_jump(Values y, double min_effect) {
  constexpr double kLeastJump = 1.5;
  constexpr size_t kMostCompared = 15;
  if (y.size() < kShortestLevel) return std::nullopt;
  const Values earlier = y.first(y.size() - 2).last(std::min(y.size() - 2, kMostCompared));
  // A series too short to show a change may have had one.
  const bool is_short = y.size() < kFewestForAChange;
  const double level =
      is_short ? std::ranges::min(earlier) : median({earlier.begin(), earlier.end()});
  const double jump = std::ranges::min(y.last(2)) - level;
  const double least = std::max(
      {std::log(kLeastJump), std::log1p(min_effect), is_short ? 0 : kSpike * noise_of(earlier)});
  return jump >= least ? std::optional(std::exp(jump)) : std::nullopt;
}

Segmentation segment(Values logarithms, double min_effect) {
  if (logarithms.size() < kFewestForAChange) return {};
  const double noise = noise_of(logarithms);

  Segmentation found;
  std::vector<double> kept;
  std::vector<size_t> places;
  for (size_t i = 0; i < logarithms.size(); ++i) {
    (is_spike(logarithms, i, noise) ? found.spikes : places).push_back(i);
  }
  for (const size_t place : places) kept.push_back(logarithms[place]);
  if (kept.size() < kFewestForAChange) return found;

  Levels levels(kept, noise);
  levels.prune(std::log1p(min_effect));
  for (const ChangePoint& change : levels.changes(std::log1p(min_effect))) {
    // A spike just before the range may hide the first point of the new level.
    found.changes.push_back({places[change.first], places[change.earliest - 1] + 1,
                             places[change.latest], std::exp(change.before), std::exp(change.after),
                             places[change.last]});
  }
  return found;
}

}  // namespace

Segmentation find_change_points(std::span<const double> times, double min_effect) {
  std::vector<double> logarithms;
  for (const double time : times) logarithms.push_back(std::log(time));
  Segmentation found = segment(logarithms, min_effect);
  const size_t last_step = found.changes.empty() ? 0 : found.changes.back().first;
  found.late_jump = find_late_jump(Values(logarithms).subspan(last_step), min_effect);
  return found;
}

}  // namespace assay
