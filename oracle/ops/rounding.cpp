// Roundings, which widen a bound in the worst case, and are drawn at random in a pass of noise.

#include <bit>
#include <numbers>

#include "oracle/ops/ops.h"

namespace assay::oracle {
namespace {

bool is_power_of_two(double x) { return (std::bit_cast<uint64_t>(x) << 12) == 0; }

/// Calls change(tile, i, position) for each element that is read.
template <class Change>
BoundsTensor changed(const BoundsTensor& x, Change change) {
  BoundsTensor result = BoundsTensor::derived(x.size(), {x}, [x, change](const Positions& wanted) {
    Tile tile = x.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) change(tile, i, wanted[i]);
    return tile;
  });
  result.traits = x.traits;
  return result;
}

/// The worst that a slack can do to an element.
class WorstCase {
 public:
  WorstCase(const Step& step, const Slack& slack)
      : math_(step.math), slack_(slack), flush_below_(math_.model().flush_below) {
    if (slack.half_units == 0) slack_.half.reset();
    relative_ = static_cast<double>(math_.gamma(step.pass.count(slack.units)));
    absolute_ = math_.suits_balls() ? slack.units * math_.model().underflow : 0;
    largest_ = static_cast<double>(math_.largest());
    if (!slack_.half) return;
    const FloatFormat format = format_of(*slack_.half);
    relative_ =
        (1 + relative_) * std::pow(1 + unit_of(*slack_.half), step.pass.kind == Pass::likely
                                                                  ? std::sqrt(slack.half_units)
                                                                  : slack.half_units) -
        1;
    absolute_ += std::ceil(slack.half_units) * format.smallest_subnormal() / 2;
    if (slack.may_overflow_half) largest_ = format.largest();
  }

  void operator()(Tile& tile, int64_t i, int64_t /*position*/) const {
    Ball ball = tile[i];
    if (ball.radius == 0 && (ball.value == 0 || !std::isfinite(ball.value) || is_spared(ball)))
      return;
    const double magnitude = ball.magnitude();
    if (ball.radius == 0 && slack_.is_of_itself) {
      ball.radius = error_of_rounding(ball.value);
    } else {
      ball.radius += relative_ * magnitude + absolute_;
    }
    const bool may_flush = std::abs(ball.value) - ball.radius < flush_below_ && flush_below_ > 0;
    // As written, a half is one of two neighbours, which a ball would not tell from a third.
    const bool is_coarse = slack_.half && !math_.contract().allows_rewrites() && ball.radius > 0;
    const bool may_jump_to_zero = may_flush && ball.radius < std::abs(ball.value);
    if (ball.magnitude() <= largest_ && math_.suits_balls() && !is_coarse && !may_jump_to_zero) {
      tile.set(i, ball);
    } else {
      tile.set(i, widened(tile.bounds(i)));
    }
  }

 private:
  bool is_spared(const Ball& ball) const {
    return slack_.is_of_reciprocal && is_power_of_two(ball.value);
  }

  double error_of_rounding(double value) const {
    const double single = round_to(DType::f32, value);
    const double error = std::abs(single - value);
    if (!slack_.half) return error;
    return std::max({error, std::abs(round_to(*slack_.half, value) - value),
                     std::abs(round_to(*slack_.half, single) - value)});
  }

  Bounds widened(Bounds x) const {
    if (!x.has_numbers() || x.is_anything()) return x;
    const Real absolute =
        std::max<Real>(absolute_, slack_.units * math_.unit() * math_.smallest_normal());
    const auto move = [&](Real& end, Real direction) {
      if (end == 0 || std::isinf(end)) return;
      const Real further = slack_.is_of_itself
                               ? furthest_rounding(end, direction)
                               : end + direction * (relative_ * std::abs(end) + absolute);
      end = further * end > 0 ? further : std::copysign(0.0L, end);
    };
    move(x.low, -1);
    move(x.high, 1);
    if (x.high > largest_ && std::isfinite(x.high)) x.allow(kRealInfinity);
    if (x.low < -largest_ && std::isfinite(x.low)) x.allow(-kRealInfinity);
    if (x.low < flush_below_ && x.high > -flush_below_ && flush_below_ > 0) x.allow(0);
    return x;
  }

  /// Fused code skips the rounding, so the end itself stays in.
  Real furthest_rounding(Real end, Real direction) const {
    Real furthest = end;
    for (const DType dtype : {math_.dtype(), slack_.half.value_or(math_.dtype())}) {
      const Bounds stored = Bounds::exactly(end).stored(dtype);
      const Real rounded = direction > 0 ? stored.high : stored.low;
      if (std::isfinite(rounded) && (rounded - furthest) * direction > 0) furthest = rounded;
    }
    return furthest;
  }

  Arithmetic math_;
  Slack slack_;
  double flush_below_;
  double relative_;
  double absolute_;
  double largest_;
};

/// What a slack does to an element in a pass of noise or of bias.
class Perturbation {
 public:
  Perturbation(const Step& step, const Slack& slack, Site site)
      : slack_(slack),
        is_noise_(step.pass.kind == Pass::noise),
        is_biased_(step.pass.is_biased_at(site)),
        key_(step.pass.key_of(site)) {
    // The first few units stand for errors of unknown kind, and the rest for that many roundings.
    // One rounding is uniform within ±u, and so has a deviation of at most u / √3.
    const double few = std::min(slack.units, 8.0);
    deviation_ = kU * std::sqrt((few * few + slack.units - few) / 3);
    bias_ = kU * (few + slack.common_units);
    if (slack.half_units == 0) return;
    const FloatFormat format = format_of(*slack.half);
    half_bits_ = format.fraction_bits;
    half_floor_ = std::ldexp(1.0, format.min_exponent());
    half_deviation_ = unit_of(*slack.half) *
                      std::sqrt(std::max(slack.half_units - slack.common_half_units, 0.0) / 3);
    half_bias_ = unit_of(*slack.half) * slack.common_half_units;
    is_eager_ = step.pass.is_biased_at(kEagerSite) && site.second == 0 && half_deviation_ > 0;
  }

  void operator()(Tile& tile, int64_t i, int64_t position) const {
    const double value = tile[i].value;
    const double radius = tile[i].is_held() ? tile[i].radius : 0;
    const bool is_exact = radius == 0 && (value == 0 || is_unrounded(value));
    double move = 0;
    if (is_exact || !std::isfinite(value)) {
      move = 0;
    } else if (is_noise_) {
      move = noise(value, radius, position);
    } else if (is_biased_) {
      move = std::copysign(radius + bias_ * std::abs(value) + half_bias(value), value);
    } else if (is_eager_ && std::abs(value) <= format_of(*slack_.half).largest()) {
      move = round_to(*slack_.half, value) - value;
    }
    tile.set(i, Ball{value + move, 0, tile[i].is_held() ? tile[i].reach : 0});
  }

 private:
  bool is_unrounded(double value) const {
    if (slack_.is_of_reciprocal) return is_power_of_two(value);
    return slack_.is_of_itself &&
           round_to(half_bits_ > 0 ? *slack_.half : DType::f32, value) == value;
  }

  double noise(double value, double radius, int64_t position) const {
    double move = (radius + deviation_ * std::abs(value)) * noise_at(key_, value, 52);
    if (half_deviation_ == 0) return move;
    // All that is too small for the half is lost, in the same direction.
    const double scale = std::max(std::abs(value), half_floor_);
    const int bits = std::abs(value) < half_floor_ / 64 ? -1 : half_bits_;
    const uint64_t key = slack_.is_of_products && bits > 0
                             ? key_ * 0x2545f4914f6cdd1d + static_cast<uint64_t>(position)
                             : ~key_;
    return move + std::copysign(std::min(half_deviation_ * scale, std::abs(value)), value) *
                      noise_at(key, value, bits);
  }

  double half_bias(double value) const {
    if (half_bias_ == 0 || !slack_.is_of_itself)
      return std::min(half_bias_ * std::max(std::abs(value), half_floor_), std::abs(value));
    return std::abs(round_to(*slack_.half, value) - value);
  }

  Slack slack_;
  bool is_noise_;
  bool is_biased_;
  bool is_eager_ = false;
  uint64_t key_;
  double deviation_;
  double bias_;
  int half_bits_ = 0;
  double half_floor_ = 0;
  double half_deviation_ = 0;
  double half_bias_ = 0;
};

/// An end of an operand, cut or rounded outwards to the 11 bits of tf32.
Real shortened(Real end, bool goes_up) {
  constexpr int kFractionBits = 10;
  if (end == 0 || std::isinf(end)) return end;
  const Real step = std::ldexp(1.0L, std::max(std::ilogb(end), -126) - kFractionBits);
  const Real moved = step * (goes_up ? std::ceil(end / step) : std::floor(end / step));
  return std::abs(moved) > kLargest ? moved * kRealInfinity : moved;
}

void cut_to_tf32(Tile& tile, int64_t i, int64_t /*position*/) {
  constexpr uint64_t kDropped = (uint64_t{1} << 42) - 1;
  const Ball& x = tile[i];
  const double least = std::abs(x.value) - x.radius;
  if (x.radius == 0 && (x.value == 0 || std::isnan(x.value))) return;
  if (least >= kSmallestNormal && x.magnitude() < 0x1p127) {
    const auto below = std::bit_cast<double>(std::bit_cast<uint64_t>(least) & ~kDropped);
    const auto above =
        std::bit_cast<double>((std::bit_cast<uint64_t>(x.magnitude()) + kDropped) & ~kDropped);
    const double radius = std::max(std::abs(x.value) - below, above - std::abs(x.value));
    tile.set(i, Ball{x.value, radius, x.reach});
  } else if (Bounds wide = tile.bounds(i); wide.has_numbers()) {
    wide.low = shortened(wide.low, false);
    wide.high = shortened(wide.high, true);
    tile.set(i, wide);
  }
}

/// Adds more(element, other's element) to the radius of each element that stays finite.
template <class More>
BoundsTensor widened(const BoundsTensor& x, const BoundsTensor& other, More more) {
  return BoundsTensor::derived(x.size(), {x, other}, [=](const Positions& wanted) {
    Tile tile = x.read(wanted);
    const Tile others = other.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      Ball ball = tile[i];
      ball.radius += more(ball, others[i]);
      if (ball.is_finite()) tile.set(i, ball);
    }
    return tile;
  });
}

}  // namespace

double noise_at(uint64_t key, double value, int bits) {
  constexpr int kIndexBits = 12;
  // The middle of each of 4,096 equally likely intervals, by Newton's method.
  static const auto quantiles = [] {
    std::array<float, 1 << kIndexBits> all{};
    double z = -3.5;
    for (size_t i = 0; i < all.size(); ++i) {
      const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(all.size());
      for (int round = 0; round < 4; ++round) {
        z -= (std::erfc(-z / std::numbers::sqrt2) / 2 - share) * std::exp(z * z / 2) *
             std::sqrt(2 * std::numbers::pi);
      }
      all.at(i) = static_cast<float>(z);
    }
    return all;
  }();
  const uint64_t leading = bits < 0 ? 0 : (std::bit_cast<uint64_t>(value) << 12) >> (64 - bits);
  uint64_t z = (key * 0x9e3779b97f4a7c15 ^ leading) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 29)) * 0x94d049bb133111eb;
  z = (z ^ (z >> 32)) * 0xbf58476d1ce4e5b9;
  return quantiles[z >> (64 - kIndexBits)];
}

BoundsTensor loosened(const Step& step, const BoundsTensor& x, const Slack& slack, uint32_t place) {
  if (step.pass.gives_bounds()) return changed(x, WorstCase(step, slack));
  const Site site{step.id, place};
  step.seen->sites.insert(site);
  if (slack.half_units > 0) step.seen->sites.insert(kEagerSite);
  Slack own = slack;
  const int64_t most = slack.stays_apart ? kMostElementsBounded : 1;
  if (step.pass.bounds_few && x.size() <= most && slack.half_units > 0) {
    step.seen->bounded_sites.insert(site);
    own.common_half_units = slack.half_units;
    // What rounding does to the true value says nothing of what it does to an inexact one.
    own.is_of_itself &= x.traits.is_exact;
  }
  return changed(x, Perturbation(step, own, site));
}

BoundsTensor through_logarithm(const BoundsTensor& sum, const BoundsTensor& peak) {
  // The addition rounds, and so may a product with log2(e) or its inverse.
  return widened(sum, peak, [](const Ball& own, const Ball& largest) {
    return gamma(3) * std::abs(largest.value * own.value);
  });
}

BoundsTensor for_tensor_cores(const Step& step, const BoundsTensor& x, uint32_t place) {
  if (!step.pass.gives_bounds()) {
    if (step.contract().accuracy != Accuracy::tf32 || is_half(x.traits.stored)) return x;
    // A cut is a rounding to the precision of f16, and a shift towards zero of the same size.
    return loosened(step, x, {.half_units = 2, .half = DType::f16, .common_half_units = 1}, place);
  }
  if (x.traits.stored != DType::f16)
    return step.contract().accuracy == Accuracy::tf32 ? changed(x, cut_to_tf32) : x;
  return with_subnormals_lined_up(x, DType::f16);
}

// Tensor cores line up products by their exponents, and take a subnormal's to be the least normal
// one. What they then cut from a group of terms is under 2^-20 of a product with that exponent, or
// for fp8 under 2^-8.
BoundsTensor with_subnormals_lined_up(const BoundsTensor& x, DType dtype) {
  const double normal = std::ldexp(1, format_of(dtype).min_exponent());
  const double loss = normal * (is_fp8(dtype) ? 0x1p-8 : 0x1p-20);
  return changed(x, [=](Tile& tile, int64_t i, int64_t /*position*/) {
    if (const Ball& ball = tile[i];
        ball.is_held() && ball.value != 0 && std::abs(ball.value) < normal)
      tile.set(i, Ball{ball.value, ball.radius + loss, ball.reach});
  });
}

// Beside a start s, n terms lose at most n·2^-13·|s|, and at most their whole magnitude m. The
// sum's radius is at least n·2^-13·m, which gives the geometric mean of those two bounds.
BoundsTensor as_start_of_fp8_sum(const BoundsTensor& start, const BoundsTensor& sum) {
  return widened(start, sum, [](const Ball& own, const Ball& terms) {
    if (!terms.is_finite()) return 0.0;
    return 0x1p-12 * own.magnitude() + std::sqrt(terms.radius * own.magnitude());
  });
}

}  // namespace assay::oracle
