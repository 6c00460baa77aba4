#include "oracle/bounds/arithmetic.h"

#include <algorithm>
#include <numbers>

namespace assay::oracle {
namespace {

using tensor::Binary;
using tensor::Compare;
using tensor::Unary;

/// Bounds the relative error of one operation on Real.
constexpr Real kOwnError = 2 * std::numeric_limits<Real>::epsilon();
/// Within 4 ULP of the correctly rounded result.
constexpr Real kCoarseFunction = 9;
/// Past this, exp gives 0 or infinity in every dtype.
constexpr Real kWidestExpRange = 800;
constexpr int kTf32FractionBits = 10;

/// Visits the points between which every operation here is monotonic: the ends, and the zeros.
template <class Visit>
void for_each_corner(const Bounds& x, Visit visit) {
  if (x.may_be_nan) visit(Real{NAN});
  if (!x.has_numbers()) return;
  visit(x.low);
  if (x.is_one_number()) return;
  visit(x.high);
  if (std::signbit(x.low) && !std::signbit(x.high)) {
    visit(-0.0L);
    visit(0.0L);
  }
}

template <class Function>
Bounds image(const Bounds& x, Function function) {
  Bounds result{function(x.value)};
  for_each_corner(x, [&](Real corner) { result.include(function(corner)); });
  return result;
}

/// Where `is_exact` denies that Real holds a result, its neighbours on both sides are included.
template <class Function, class Exactness>
Bounds image(const Bounds& a, const Bounds& b, Function function, Exactness is_exact) {
  Bounds result{function(a.value, b.value)};
  for_each_corner(a, [&](Real x) {
    for_each_corner(b, [&](Real y) {
      const Real z = function(x, y);
      const Real doubt = is_exact(x, y, z) ? 0 : kOwnError;
      result.include(z * (1 - doubt));
      if (doubt != 0) result.include(z * (1 + doubt));
    });
  });
  return result;
}

/// For an operation that is exact, or whose own allowance dwarfs the oracle's error.
template <class Function>
Bounds image(const Bounds& a, const Bounds& b, Function function) {
  return image(a, b, function, [](Real, Real, Real) { return true; });
}

/// Moves each finite end out by an absolute error.
Bounds spread(Bounds x, Real error) {
  if (error == 0 || !x.has_numbers()) return x;
  if (std::isfinite(x.low)) x.low -= error;
  if (std::isfinite(x.high)) x.high += error;
  return x;
}

Bounds negated(const Bounds& x) { return {-x.value, -x.high, -x.low, x.may_be_nan}; }

Real larger(Real x, Real y) { return y > x || std::isnan(x) ? y : x; }
Real smaller(Real x, Real y) { return y < x || std::isnan(x) ? y : x; }

/// sin or cos, whose derivative is `slope`. Less than a half turn has at most one extreme.
template <class Function, class Slope>
Bounds wave(const Bounds& x, Function function, Slope slope) {
  Bounds result = image(x, function);
  if (x.low >= x.high) return result;
  const bool is_wide = !(x.high - x.low < 3);
  if (is_wide || (slope(x.low) >= 0 && slope(x.high) <= 0)) result.include(1);
  if (is_wide || (slope(x.low) <= 0 && slope(x.high) >= 0)) result.include(-1);
  return result;
}

/// The absolute error that NVIDIA states for __cosf, and that __sinf keeps too, up to this angle.
Real wave_error(Real angle) {
  const Real turns = angle / (2 * std::numbers::pi_v<Real>);
  if (turns <= 0.5) return std::exp2(-21.19);
  if (turns <= 1) return std::exp2(-20.4);
  // Past 50 turns it states none. The angle is cut to f32 as it is scaled to turns, by a rounded
  // constant.
  return turns <= 50 ? std::exp2(-14.7) : std::exp2(-21.19) + gamma(3) * angle;
}

Bounds tangent(const Bounds& x) {
  Bounds result = image(x, [](Real v) { return std::tan(v); });
  const bool is_between_poles = x.high - x.low < 3 && std::cos(x.low) * std::cos(x.high) > 0;
  return x.low >= x.high || is_between_poles ? result : Bounds::anything(result.value);
}

Bounds power(const Bounds& a, const Bounds& b) {
  Bounds result = image(a, b, [](Real x, Real y) { return std::pow(x, y); });
  // 1 to any power is 1, even to NaN.
  if (a.contains(1)) result.include(1);
  if (!a.has_numbers() || !std::signbit(a.low) || !b.has_numbers()) return result;
  // A negative base gives either sign at whole exponents, and NaN between them.
  if (b.low < b.high && std::ceil(b.low) <= b.high) return Bounds::anything(result.value);
  if (a.low < 0 && a.high > -kRealInfinity && b.low != std::floor(b.low)) result.include(NAN);
  return result;
}

int64_t wrapping(Binary::Op op, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  if (op == Binary::add) return static_cast<int64_t>(x + y);
  if (op == Binary::sub) return static_cast<int64_t>(x - y);
  if (op == Binary::mul) return static_cast<int64_t>(x * y);
  if (b == 0) return -1;
  return b == -1 ? static_cast<int64_t>(0 - x) : a / b;
}

}  // namespace

Arithmetic::Arithmetic(DType dtype, const Contract& contract)
    : dtype_(dtype),
      contract_(contract),
      model_(ErrorModel::of(has_intrinsics() ? contract.accuracy : Accuracy::standard)) {}

Real Arithmetic::gamma(Real count) const {
  const Real error = count * (unit() + kOwnError);
  return error < 1 ? error / (1 - error) : kRealInfinity;
}

Bounds Arithmetic::rounded(Bounds x) const {
  if (!is_float(dtype_) || !x.has_numbers()) return x;
  if (is_half(dtype_)) x.include(x.stored(DType::f32));
  x.include(x.stored(dtype_));
  for (const Real end : {x.low, x.high}) {
    if (std::abs(end) < model_.flush_below) x.include(std::copysign(0.0L, end));
  }
  return x;
}

Bounds Arithmetic::any_integer(Real value) const {
  const Real limit = dtype_ == DType::i32 ? 0x1p31L : 0x1p63L;
  return {value, -limit, limit - 1};
}

Bounds Arithmetic::approximated(Bounds x, Real units) const {
  const Real relative = gamma(units);
  const Real absolute = units * unit() * smallest_normal();
  const auto moved = [&](Real end, Real direction) {
    if (end == 0 || std::isinf(end)) return end;
    const Real further = end + direction * (relative * std::abs(end) + absolute);
    return further * end > 0 ? further : std::copysign(0.0L, end);
  };
  x.low = moved(x.low, -1);
  x.high = moved(x.high, 1);
  return rounded(x);
}

Bounds Arithmetic::unary(Unary::Op op, const Bounds& x) const {
  if (is_float(dtype_)) return float_unary(op, x);
  const Bounds minus = binary(Binary::sub, Bounds::exactly(0), x);
  return op == Unary::neg ? minus : binary(Binary::max, x, minus);
}

Bounds Arithmetic::float_unary(Unary::Op op, const Bounds& x) const {
  const auto sine = [](Real v) { return std::sin(v); };
  const auto cosine = [](Real v) { return std::cos(v); };
  const auto rough_wave = [&](const Bounds& exact) {
    return approximated(spread(exact, has_intrinsics() ? wave_error(x.magnitude()) : 0), kFunction);
  };
  switch (op) {
    case Unary::neg: return negated(x);
    case Unary::abs: return image(x, [](Real v) { return std::abs(v); });
    case Unary::exp:
      return approximated(image(x, [](Real v) { return std::exp(v); }),
                          kFunction + model_.exp_slope * std::min(x.magnitude(), kWidestExpRange));
    case Unary::log:
      return approximated(spread(image(x, [](Real v) { return std::log(v); }),
                                 x.low <= 2 && x.high >= 0.5 ? model_.log_absolute : 0),
                          model_.log_units);
    case Unary::sqrt: return approximated(image(x, [](Real v) { return std::sqrt(v); }), kFunction);
    case Unary::tanh:
      return approximated(image(x, [](Real v) { return std::tanh(v); }), model_.tanh_units);
    case Unary::sin: return rough_wave(wave(x, sine, cosine));
    case Unary::cos: return rough_wave(wave(x, cosine, [](Real v) { return -std::sin(v); }));
    default: {
      Bounds result = approximated(tangent(x), kCoarseFunction);
      if (has_intrinsics()) result.include(quotient(unary(Unary::sin, x), unary(Unary::cos, x)));
      return result;
    }
  }
}

Bounds Arithmetic::binary(Binary::Op op, const Bounds& a, const Bounds& b) const {
  return is_float(dtype_) ? float_binary(op, a, b) : integer_binary(op, a, b);
}

Bounds Arithmetic::sum(const Bounds& a, const Bounds& b) {
  return image(a, b, std::plus(), [](Real x, Real y, Real z) { return z - x == y && z - y == x; });
}

Bounds Arithmetic::product(const Bounds& a, const Bounds& b) {
  return image(a, b, std::multiplies(), [](Real x, Real y, Real /*z*/) {
    return x == static_cast<float>(x) && y == static_cast<float>(y);
  });
}

Bounds Arithmetic::quotient(const Bounds& a, const Bounds& b) const {
  Bounds result = approximated(image(a, b, std::divides()), kQuotient);
  // The intrinsic multiplies by a reciprocal, which is flushed if it is subnormal.
  if (has_intrinsics() && b.has_numbers() && b.magnitude() * smallest_normal() > 1)
    result.include(product(a, {0, -0.0L, 0.0L}));
  return result;
}

Bounds Arithmetic::factor(Bounds x) const {
  if (!uses_tensor_cores() || !x.has_numbers()) return x;
  const auto shortened = [](Real end, bool goes_up) {
    if (end == 0 || std::isinf(end)) return end;
    const Real step = std::ldexp(1.0L, std::max(std::ilogb(end), -126) - kTf32FractionBits);
    const Real moved = step * (goes_up ? std::ceil(end / step) : std::floor(end / step));
    return std::abs(moved) > kLargest ? moved * kRealInfinity : moved;
  };
  x.low = shortened(x.low, false);
  x.high = shortened(x.high, true);
  return x;
}

Bounds Arithmetic::float_binary(Binary::Op op, const Bounds& a, const Bounds& b) const {
  switch (op) {
    case Binary::add: return rounded(sum(a, b));
    case Binary::sub: return rounded(sum(a, negated(b)));
    case Binary::mul: return rounded(product(a, b));
    case Binary::div: return quotient(a, b);
    case Binary::pow: {
      Bounds result = approximated(power(a, b), kCoarseFunction);
      if (has_intrinsics())
        result.include(unary(Unary::exp, binary(Binary::mul, b, unary(Unary::log, a))));
      return result;
    }
    default: {
      const auto pick = op == Binary::max ? larger : smaller;
      Bounds result = image(a, b, [&](Real x, Real y) {
        return contract_.propagates_nan && std::isunordered(x, y) ? Real{NAN} : pick(x, y);
      });
      result.free_zero_sign();
      return result;
    }
  }
}

Bounds Arithmetic::integer_binary(Binary::Op op, const Bounds& a, const Bounds& b) const {
  if (op == Binary::max || op == Binary::min) {
    const auto pick = op == Binary::max ? larger : smaller;
    return {pick(a.value, b.value), pick(a.low, b.low), pick(a.high, b.high)};
  }
  const auto exact = [&](Real x, Real y) {
    return to_real(Scalar::from_integer(
        dtype_, wrapping(op, static_cast<int64_t>(x), static_cast<int64_t>(y))));
  };
  Bounds result{exact(a.value, b.value)};
  // Corners bound the rest unless something between them wraps, or divides by 0 or -1.
  bool is_monotonic = op != Binary::div || b.low > 0 || b.high < -1;
  for (const Real x : {a.low, a.high}) {
    for (const Real y : {b.low, b.high}) {
      const Real z = exact(x, y);
      result.include(z);
      const std::array unbounded{x + y, x - y, x * y, z};
      is_monotonic = is_monotonic && z == unbounded.at(op);
    }
  }
  return is_monotonic || (a.low == a.high && b.low == b.high) ? result : any_integer(result.value);
}

Bounds compare(Compare::Op op, const Bounds& a, const Bounds& b) {
  // Which of <, ==, > and unordered can be the case, and for which of them the comparison holds.
  const auto relations = [](const Bounds& x, const Bounds& y) {
    const bool has_both = x.has_numbers() && y.has_numbers();
    return std::array{has_both && x.low < y.high, has_both && x.low <= y.high && y.low <= x.high,
                      has_both && x.high > y.low, x.may_be_nan || y.may_be_nan};
  };
  constexpr std::array<std::array<Real, 4>, 6> kHolds{
      {{1, 0, 0, 0}, {1, 1, 0, 0}, {0, 0, 1, 0}, {0, 1, 1, 0}, {0, 1, 0, 0}, {1, 0, 1, 1}}};
  const auto possible = relations(a, b);
  const auto actual = relations(Bounds::exactly(a.value), Bounds::exactly(b.value));
  Bounds result;
  for (size_t i = 0; i < possible.size(); ++i) {
    if (possible.at(i)) result.include(kHolds.at(op).at(i));
    if (actual.at(i)) result.value = kHolds.at(op).at(i);
  }
  return result;
}

Bounds select(const Bounds& predicate, const Bounds& a, const Bounds& b) {
  Bounds result{predicate.value != 0 ? a.value : b.value};
  if (predicate.high != 0) result.include(a);
  if (predicate.low == 0) result.include(b);
  return result;
}

}  // namespace assay::oracle
