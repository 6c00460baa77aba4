// Elementwise operations. Each tries balls first, and falls back on Arithmetic for any element that
// they cannot give.

#include <bit>
#include <numbers>

#include "oracle/bounds/functions.h"
#include "oracle/ops/ops.h"
#include "oracle/ulp.h"

namespace assay::oracle {
namespace {

using tensor::Binary;
using tensor::Compare;
using tensor::Unary;

/// Bounds the relative error of one operation on doubles.
constexpr double kDoubleError = 0x1p-53;

/// Whether two such numbers have an exact product in a double.
bool has_few_digits(double x) { return (std::bit_cast<uint64_t>(x) << 37) == 0; }
bool is_exact_power_of_two(const Ball& x) {
  return x.radius == 0 && (std::bit_cast<uint64_t>(x.value) << 12) == 0;
}

/// A function of one float, on balls.
class BallFunction {
 public:
  BallFunction(const Arithmetic& math, Unary::Op op)
      : math_(math),
        op_(op),
        function_(function_of(op)),
        is_single_call_(math.contract().rewrites == Rewrites::none),
        is_usable_(math.suits_balls() &&
                   (!math.has_intrinsics() || op < Unary::sin || op > Unary::tan)) {}

  Ball operator()(const Ball& x) const {
    if (!is_usable_ || !x.is_held()) return Ball::none();
    if (op_ <= Unary::abs) return {function_.fast(x.value), x.radius, x.reach};
    const double y = function_.fast(x.value);
    const bool is_limit = !std::isfinite(x.value) && (y == 0 || !std::isfinite(y));
    if (is_limit || (std::isnan(y) && x.radius == 0)) return {y};
    if (is_single_call_) return {y, std::isfinite(y) ? function_.ulps * ulp_at(y, DType::f32) : 0};
    Ball result{y, x.radius == 0 ? 0 : function_.swing(x.value, x.radius, y)};
    if (function_.units > 0 && (y != 0 || result.radius != 0 || function_.log_base > 0)) {
      const double units = math_.units_of(op_, std::min(x.magnitude(), 0x1p11));
      result.radius += gamma(units) * result.magnitude() + kFunction * 0x1p-150;
    }
    if (op_ == Unary::log && x.value - x.radius <= 2 && x.value + x.radius >= 0.5)
      result.radius += math_.model().log_absolute;
    return result.magnitude() <= kLargest ? result : Ball::none();
  }

 private:
  Arithmetic math_;
  Unary::Op op_;
  const Function& function_;
  bool is_single_call_;
  bool is_usable_;
};

/// A binary operation of one step.
class Combiner {
 public:
  Combiner(const Step& step, Binary::Op op)
      : step_(step),
        op_(op),
        is_integer_(!is_float(step.math.dtype())),
        is_regrouped_(step.leeway.is_regrouped),
        largest_reach_(static_cast<double>(step.math.largest())) {
    const double least_half =
        step.leeway.half ? format_of(*step.leeway.half).smallest_subnormal() : 0;
    if (step.contract().allows_rewrites()) reciprocal_underflow_ = least_half / 2;
    if (!is_regrouped_) return;
    underflow_ = std::max(static_cast<double>(step.math.smallest_normal()), least_half);
    term_underflow_ = step.leeway.terms_in_half * least_half / 2;
  }

  /// Sets a[i] to its combination with b[j]. The flags say whether a zero of each has a known sign.
  template <Binary::Op Op>
  void apply(Tile& a, int64_t i, const Tile& b, int64_t j, bool is_signed = false) const {
    const Ball result = is_integer_ ? of_integers(a[i], b[j]) : of_floats<Op>(a[i], b[j]);
    if (result.is_held()) {
      a.set(i, result);
    } else {
      a.set(i, step_.noting(slowly(a.bounds(i), b.bounds(j), is_signed)));
    }
  }

  /// Calls visit(op) with the operation as a constant, so that a loop need not test it.
  void with_op(const auto& visit) const {
    using std::integral_constant;
    switch (op_) {
      case Binary::add: return visit(integral_constant<Binary::Op, Binary::add>());
      case Binary::sub: return visit(integral_constant<Binary::Op, Binary::sub>());
      case Binary::mul: return visit(integral_constant<Binary::Op, Binary::mul>());
      case Binary::div: return visit(integral_constant<Binary::Op, Binary::div>());
      case Binary::pow: return visit(integral_constant<Binary::Op, Binary::pow>());
      default: return visit(integral_constant<Binary::Op, Binary::max>());
    }
  }

 private:
  Ball of_integers(const Ball& a, const Ball& b) const {
    if (a.radius != 0 || b.radius != 0 || a.value >= 0x1p63 || b.value >= 0x1p63)
      return Ball::none();
    const auto value = static_cast<double>(integer_result(
        op_, step_.math.dtype(), static_cast<int64_t>(a.value), static_cast<int64_t>(b.value)));
    return std::abs(value) < 0x1p53 ? Ball{value} : Ball::none();
  }

  template <Binary::Op Op>
  Ball of_floats(const Ball& a, const Ball& b) const {
    if (!step_.math.suits_balls()) return Ball::none();
    if constexpr (Op == Binary::add) return sum(a, b);
    if constexpr (Op == Binary::sub) return sum(a, {-b.value, b.radius, b.reach});
    if constexpr (Op == Binary::mul) return product(a, b);
    if constexpr (Op == Binary::div) return quotient(a, b);
    if constexpr (Op == Binary::pow) return power(a, b);
    return extremum(a, b);
  }

  Ball sum(const Ball& a, const Ball& b) const {
    const double value = a.value + b.value;
    const auto reach_of = [](const Ball& x) {
      return std::max(x.reach, x.is_finite() ? x.magnitude() : 0);
    };
    const double reach = is_regrouped_ ? reach_of(a) + reach_of(b) : 0;
    if (reach > largest_reach_) return Ball::none();
    if (!std::isfinite(value)) {
      const bool is_certain = a.is_held() && b.is_held() && !(a.is_finite() && b.is_finite()) &&
                              !(std::isinf(a.value) && std::isinf(b.value) && std::isnan(value));
      const bool is_masked = std::isnan(value) && (a.value == -HUGE_VAL || b.value == -HUGE_VAL);
      return is_certain && !is_masked ? Ball{value, 0, reach} : Ball::none();
    }
    // This is exactly what the double has lost.
    const double part = value - a.value;
    const double lost = (a.value - (value - part)) + (b.value - part);
    return {value, a.radius + b.radius + std::abs(lost), reach};
  }

  /// The reach of a product or a quotient, and what its result may lose to underflow.
  struct Regrouping {
    double reach;
    double loss;
  };

  /// Any partial product may underflow, and the other factors then magnify what is lost. `least` is
  /// a divisor's least magnitude, or 0 for a product.
  Regrouping regrouping(const Ball& a, const Ball& b, double least) const {
    const auto together = [&](double left, double right) {
      if (least == 0) return left * right;
      return left * std::max(1.0, (step_.leeway.has_product_below ? right : 1) / least);
    };
    const auto [ends_left, ends_right] = step_.leeway.ends_reach;
    const double left = ends_left ? std::max(a.magnitude(), 1.0) : a.full_reach();
    const double right = ends_right ? std::max(b.magnitude(), 1.0) : b.full_reach();
    const double most = std::max(together(a.full_reach(), right), together(left, b.full_reach()));
    return {together(left, right), underflow_ * most + term_underflow_};
  }

  Ball regrouped(Ball result, const Ball& a, const Ball& b, double least = 0) const {
    // Even a lone product has a reach, since a later sum may be taken before one of its factors.
    if (step_.contract().allows_rewrites()) {
      const auto [reach, loss] = regrouping(a, b, least);
      result.reach = reach;
      if (result.value != 0 || result.radius != 0) result.radius += loss;
    }
    return result.is_finite() && result.reach <= largest_reach_ ? result : Ball::none();
  }

  static bool gives_nan(const Ball& a, const Ball& b) {
    return std::isunordered(a.value, b.value) && a.is_held() && b.is_held() && a.value != 0 &&
           b.value != 0;
  }

  Ball product(const Ball& a, const Ball& b) const {
    if (gives_nan(a, b)) return {NAN};
    Ball result{a.value * b.value, std::abs(a.value) * b.radius + a.radius * b.magnitude()};
    if (!has_few_digits(a.value) || !has_few_digits(b.value))
      result.radius += kDoubleError * std::abs(result.value);
    return regrouped(result, a, b);
  }

  Ball quotient(const Ball& a, const Ball& b) const {
    if (gives_nan(a, b)) return {NAN};
    const double least = std::abs(b.value) - b.radius;
    const bool is_tame = 8 * b.radius <= least && least >= 0x1p-120 && least <= 0x1p120;
    if (!is_tame) return Ball::none();
    Ball result{a.value / b.value};
    result.radius = (a.radius + std::abs(result.value) * b.radius) / least;
    if (!is_exact_power_of_two(b) && result.magnitude() > 0)
      result.radius += gamma(kQuotient) * result.magnitude() + kQuotient * 0x1p-150;
    result.radius += reciprocal_underflow_ * a.magnitude();
    return regrouped(result, a, b, least);
  }

  Ball power(const Ball& a, const Ball& b) const {
    const double exponent = b.value;
    if (b.radius != 0 || step_.math.has_intrinsics() || !a.is_finite()) return Ball::none();
    // The slope is greatest at one end of the ball.
    double steepest = a.magnitude();
    if (exponent < 1 || exponent != std::floor(exponent)) {
      if (!(8 * a.radius * std::max(std::abs(exponent), 1.0) < a.value)) return Ball::none();
      if (exponent < 1) steepest = a.value - a.radius;
    }
    Ball result{std::pow(a.value, exponent)};
    if (a.radius > 0)
      result.radius = std::abs(exponent) * std::pow(steepest, exponent - 1) * a.radius;
    if (a.magnitude() > 0)
      result.radius += gamma(kCoarseFunction) * result.magnitude() + kCoarseFunction * 0x1p-150;
    return result.magnitude() <= kLargest ? result : Ball::none();
  }

  Ball extremum(const Ball& a, const Ball& b) const {
    if (std::isunordered(a.value, b.value) || !a.is_held() || !b.is_held()) return Ball::none();
    const bool takes_first = op_ == Binary::max ? a.value >= b.value : a.value <= b.value;
    Ball result = takes_first ? a : b;
    const Ball& other = takes_first ? b : a;
    // The other may overtake it, but only by as much as its radius exceeds the gap.
    if (other.radius > result.radius)
      result.radius = std::max(result.radius, other.radius - std::abs(a.value - b.value));
    return result;
  }

  Bounds slowly(Bounds a, Bounds b, bool is_signed) const {
    const Arithmetic& math = step_.math;
    if (is_integer_) return math.binary(op_, a, b);
    if (!is_signed) {
      a.free_zero_sign();
      b.free_zero_sign();
    }
    Bounds result = math.binary(op_, a, b);
    if (op_ == Binary::max || op_ == Binary::min) {
      if (a.may_be_nan || b.may_be_nan) step_.note_nan_choice();
    } else if (math.contract().allows_rewrites()) {
      if (op_ == Binary::add || op_ == Binary::sub) allow_rewritten_sum(a, b, result);
      if (op_ == Binary::mul || op_ == Binary::div) allow_rewritten_product(a, b, result);
    }
    return result;
  }

  /// The magnitude and the reach of its finite part, kept so small that a product is finite too.
  static Ball finite_part(const Bounds& x) {
    const Real own = std::isfinite(x.magnitude()) ? std::min(x.magnitude(), 0x1p400L) : 0;
    return {static_cast<double>(own), 0, std::min(x.reach, 0x1p400)};
  }

  void allow_rewritten_sum(const Bounds& a, const Bounds& b, Bounds& result) const {
    result.reach = is_regrouped_ ? finite_part(a).full_reach() + finite_part(b).full_reach() : 0;
    if (result.reach > largest_reach_ && !result.is_unspecified)
      result = Bounds::anything(result.value);
    if (is_regrouped_) allow_common_infinity(a, b, result);
    // A kernel may skip what a mask has made -inf, whatever that is added to.
    const auto is_mask = [](const Bounds& x) { return x.is_exact() && x.value == -kRealInfinity; };
    if (op_ == Binary::add && result.may_be_nan && (is_mask(a) || is_mask(b)))
      result.allow(-kRealInfinity);
  }

  void allow_rewritten_product(const Bounds& a, const Bounds& b, Bounds& result) const {
    // A kernel may skip what a mask has made 0, whatever that is multiplied by.
    if (result.may_be_nan && (a.value == 0 ? b.value != 0 : b.value == 0 && op_ == Binary::mul))
      result.allow(0);
    const Real least = std::min(std::abs(b.low), std::abs(b.high));
    const bool has_reciprocal = op_ == Binary::div && least > 0;
    const auto [reach, loss] =
        regrouping(finite_part(a), finite_part(b),
                   has_reciprocal ? static_cast<double>(std::max(least, 0x1p-200L)) : 0);
    result.reach = std::min(reach, 0x1p800);
    if (op_ == Binary::div && result.has_numbers() && std::isfinite(a.magnitude())) {
      result.low -= reciprocal_underflow_ * a.magnitude();
      result.high += reciprocal_underflow_ * a.magnitude();
    }
    const bool has_huge_reciprocal = has_reciprocal && least * largest_reach_ < 1;
    if (!result.has_numbers() || (!is_regrouped_ && !has_huge_reciprocal)) return;
    if (result.magnitude() > 0) {
      result.low -= loss;
      result.high += loss;
    }
    allow_overflow(result);
  }

  /// An overflow gives an infinity of the true sign, or NaN where it meets a zero or its opposite.
  /// A factor that is spread over the terms of a sum may overflow in one of the other sign.
  void allow_overflow(Bounds& result) const {
    const bool has_terms = step_.leeway.has_terms;
    const bool is_infinite = !std::isfinite((has_terms ? result.hull() : result).magnitude());
    if (result.reach <= largest_reach_ && !is_infinite) return;
    if (result.reach > largest_reach_ && (has_terms || result.high >= 0))
      result.allow(kRealInfinity);
    if (result.reach > largest_reach_ && (has_terms || result.low <= 0))
      result.allow(-kRealInfinity);
    result.allow(NAN);
  }

  const Step& step_;
  Binary::Op op_;
  bool is_integer_;
  bool is_regrouped_;
  double largest_reach_;
  /// What a partial product may lose, what the terms of a sum may if each is scaled, and what a
  /// reciprocal may as a half.
  double underflow_ = 0;
  double term_underflow_ = 0;
  double reciprocal_underflow_ = 0;
};

/// An exponent may be multiplied by log2(e) in any of its terms or partial products, which may then
/// overflow where the whole does not.
void allow_folded_log2e(Tile& exponents, Real largest) {
  const Real most = largest / std::numbers::log2e;
  for (int64_t i = 0; i < exponents.size(); ++i) {
    if (exponents[i].is_held() && exponents[i].reach <= most) continue;
    Bounds x = exponents.bounds(i);
    if (x.reach <= most || !(std::abs(x.value) <= most)) continue;
    for (const Real outcome : {kRealInfinity, -kRealInfinity, Real{NAN}}) x.allow(outcome);
    exponents.set(i, x);
  }
}

bool holds(Compare::Op op, double a, double b) {
  return std::array{a<b, a <= b, a> b, a >= b, a == b, a != b}.at(op);
}

}  // namespace

BoundsTensor elementwise(const Step& step, Unary::Op op, const BoundsTensor& x) {
  const bool bends_gently = op == Unary::exp && step.pass.kind == Pass::likely && step.leeway.half;
  return BoundsTensor::derived(x.size(), {x, x}, [=](const Positions& wanted) {
    Tile tile = x.read(wanted);
    const BallFunction function(step.math, op);
    if (op == Unary::exp && step.contract().allows_rewrites())
      allow_folded_log2e(tile, step.math.largest());
    for (int64_t i = 0; i < tile.size(); ++i) {
      // A ball would take the steeper side of a wide exponential for both.
      const bool is_lopsided = bends_gently && tile[i].radius > 0.5;
      if (const Ball result = function(tile[i]); result.is_held() && !is_lopsided) {
        tile.set(i, result);
        continue;
      }
      Bounds operand = tile.bounds(i);
      if (!x.traits.has_signed_zeros && is_float(step.math.dtype())) operand.free_zero_sign();
      tile.set(i,
               step.noting(step.math.unary(op, operand), op == Unary::round || op == Unary::floor));
    }
    return tile;
  });
}

void allow_common_infinity(const Bounds& a, const Bounds& b, Bounds& sum) {
  const auto are_opposite = [&](Real infinity) {
    return a.contains(infinity) && b.contains(-infinity);
  };
  const bool gives_only_nan = a.has_numbers() && b.has_numbers() && !sum.has_numbers();
  if (!gives_only_nan && !are_opposite(kRealInfinity) && !are_opposite(-kRealInfinity)) return;
  sum.allow(kRealInfinity);
  sum.allow(-kRealInfinity);
}

void combine(const Step& step, Binary::Op op, Tile& a, int64_t i, const Tile& b, int64_t j) {
  const Combiner combiner(step, op);
  combiner.with_op([&](auto constant) { combiner.apply<constant>(a, i, b, j); });
}

BoundsTensor elementwise(const Step& step, Binary::Op op, const BoundsTensor& a,
                         const std::optional<BoundsTensor>& b) {
  const bool is_signed = a.traits.has_signed_zeros && b.value_or(a).traits.has_signed_zeros;
  return BoundsTensor::derived(
      a.size(), b ? std::vector{a, *b} : std::vector{a}, [=](const Positions& wanted) {
        Tile tile = a.read(wanted);
        const Tile other = b ? b->read(wanted) : Tile();
        const Combiner combiner(step, op);
        combiner.with_op([&](auto constant) {
          for (int64_t i = 0; i < tile.size(); ++i)
            combiner.apply<constant>(tile, i, b ? other : tile, i, is_signed);
        });
        return tile;
      });
}

BoundsTensor compare(const Step& step, Compare::Op op, const BoundsTensor& a,
                     const BoundsTensor& b) {
  return BoundsTensor::derived(a.size(), {a, b}, [=](const Positions& wanted) {
    Tile tile = a.read(wanted);
    const Tile other = b.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      const double doubt = tile[i].radius + other[i].radius;
      if (doubt == 0 || std::abs(tile[i].value - other[i].value) > doubt * (1 + 0x1p-50)) {
        tile.set(i, Ball{holds(op, tile[i].value, other[i].value) ? 1.0 : 0.0});
      } else {
        tile.set(i, step.noting(compare(op, tile.bounds(i), other.bounds(i)), true));
      }
    }
    return tile;
  });
}

BoundsTensor select(const Step& step, const BoundsTensor& predicate, const BoundsTensor& a,
                    const BoundsTensor& b) {
  return BoundsTensor::derived(a.size(), {predicate, a, b}, [=](const Positions& wanted) {
    const Tile choices = predicate.read(wanted);
    Tile tile = a.read(wanted);
    const Tile other = b.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      if (choices[i].radius != 0) {
        tile.set(i, step.noting(select(choices.bounds(i), tile.bounds(i), other.bounds(i)), true));
      } else if (choices[i].value == 0) {
        tile.copy(i, other, i);
      }
    }
    return tile;
  });
}

}  // namespace assay::oracle
