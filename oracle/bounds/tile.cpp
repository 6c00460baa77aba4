#include "oracle/bounds/tile.h"

namespace assay {

Bounds Tile::bounds(int64_t i) const {
  const Ball& ball = balls_[i];
  return ball.is_held() ? ball.bounds() : aside_[static_cast<size_t>(ball.reach)];
}

void Tile::set(int64_t i, const Bounds& x) {
  const auto value = static_cast<double>(x.value);
  if (x.is_exact() &&
      (x.has_numbers() ? x.low == x.value && value == x.value : std::isnan(value))) {
    balls_[i] = {value, 0, x.reach};
    return;
  }
  // A ball is the same on both sides, and too coarse for an interval as narrow as those of f64.
  // Integers stay as they are, since a ball could reach past the ends of their dtype.
  if (x.is_finite() && x.extras == 0 &&
      (x.low != std::rint(x.low) || x.high != std::rint(x.high))) {
    const Real nearer = std::min(x.high - value, value - x.low);
    const Real further = std::max(x.high - value, value - x.low);
    if (further <= 1.25 * nearer && further > 0x1p-40 * std::abs(value) && further > 0x1p-900 &&
        further < 0x1p900) {
      balls_[i] = {value, static_cast<double>(further) * (1 + 0x1p-52), x.reach};
      return;
    }
  }
  set_aside(i, x);
}

void Tile::set_aside(int64_t i, const Bounds& bounds) {
  balls_[i] = {static_cast<double>(bounds.value), Ball::none().radius,
               static_cast<double>(aside_.size())};
  aside_.push_back(bounds);
}

}  // namespace assay
