#pragma once

#include <vector>

#include "oracle/bounds/bounds.h"

namespace assay {

/// An ordinary element: a kernel may hold anything within `radius` of the true value. NaN and the
/// infinities are balls too, with a radius of 0.
struct Ball {
  double value = 0;
  double radius = 0;
  /// The largest magnitude that a regrouping of the sums and products behind it could pass through,
  /// if that is more than its own.
  double reach = 0;

  /// A NaN radius spreads through any formula, which is how the fast paths notice that they cannot
  /// give a result.
  static constexpr Ball none() { return {0, std::numeric_limits<double>::quiet_NaN()}; }
  bool is_held() const { return !std::isnan(radius); }
  bool is_finite() const { return std::isfinite(value + radius); }
  double magnitude() const { return std::abs(value) + radius; }
  /// At least 1, so that it also bounds a product that leaves this factor out.
  double full_reach() const { return std::max({reach, magnitude(), 1.0}); }
  Bounds bounds() const {
    Bounds same = Bounds::around(value, radius);
    same.reach = reach;
    return same;
  }
};

/// Some elements of a tensor. Each is a Ball, unless only Bounds can state it.
class Tile {
 public:
  /// Long enough that calls cost little, and short enough to stay in the fastest cache.
  static constexpr int64_t kLength = 1024;

  Tile() = default;
  explicit Tile(int64_t length, Ball each = {}) : balls_(length, each) {}

  int64_t size() const { return std::ssize(balls_); }
  /// An element that is no ball has its true value here, and is_held() is false.
  const Ball& operator[](int64_t i) const { return balls_[i]; }
  Bounds bounds(int64_t i) const;

  /// The ball must be held.
  void set(int64_t i, const Ball& ball) { balls_[i] = ball; }
  /// Keeps it as a ball if that loses next to nothing.
  void set(int64_t i, const Bounds& x);
  void copy(int64_t i, const Tile& source, int64_t j) {
    if (source[j].is_held()) {
      balls_[i] = source[j];
    } else {
      set_aside(i, source.bounds(j));
    }
  }

 private:
  void set_aside(int64_t i, const Bounds& bounds);

  /// Where an element is set aside, `reach` is its position among those.
  std::vector<Ball> balls_;
  std::vector<Bounds> aside_;
};

}  // namespace assay
