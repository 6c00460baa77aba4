#include "oracle/bounds/arithmetic.h"

#include <algorithm>
#include <numbers>
#include <optional>
#include "oracle/bounds/functions.h"

namespace assay::oracle {
namespace {

using tensor::Binary;
using tensor::Compare;
using tensor::Unary;

/// Bounds the relative error of one operation on Real.
constexpr Real kOwnError = 2 * std::numeric_limits<Real>::epsilon();
/// Past this, exp gives 0 or infinity in every dtype.
constexpr double kWidestExpRange = 800;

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

/// The same as image(), for a sum or a product. Where no end is 0 or infinite, only the ends count,
/// and that is several times as quick.
template <class Function, class Exactness>
Bounds bilinear_image(const Bounds& a, const Bounds& b, Function function, Exactness is_exact) {
  const auto is_plain = [](Real low, Real high) {
    return low <= high && low != 0 && high != 0 && low > -kRealInfinity && high < kRealInfinity;
  };
  const auto swallows = [&](const Bounds& x, const Bounds& y) {
    return x.is_anything() && (y.low < y.high || is_plain(y.low, y.high));
  };
  if (swallows(a, b) || swallows(b, a)) return Bounds::anything(function(a.value, b.value));
  if (a.may_be_nan || b.may_be_nan || !is_plain(a.low, a.high) || !is_plain(b.low, b.high))
    return image(a, b, function, is_exact);
  Real low = std::numeric_limits<Real>::max();
  Real high = -low;
  for (const Real x : {a.low, a.high}) {
    for (const Real y : {b.low, b.high}) {
      const Real z = function(x, y);
      const Real doubt = is_exact(x, y, z) ? 0 : kOwnError * std::abs(z);
      low = std::min(low, z - doubt);
      high = std::max(high, z + doubt);
    }
  }
  return is_plain(low, high) ? Bounds{function(a.value, b.value), low, high}
                             : image(a, b, function, is_exact);
}

Bounds sum(const Bounds& a, const Bounds& b) {
  return bilinear_image(a, b, std::plus(),
                        [](Real x, Real y, Real z) { return z - x == y && z - y == x; });
}

Bounds product(const Bounds& a, const Bounds& b) {
  return bilinear_image(a, b, std::multiplies(), [](Real x, Real y, Real /*z*/) {
    return x == static_cast<float>(x) && y == static_cast<float>(y);
  });
}

/// Applies `operation`, which knows only intervals, to each pair of the operands' pieces.
template <class Operation>
Bounds by_pieces(const Bounds& a, const Bounds& b, const Operation& operation) {
  if (a.is_unspecified || b.is_unspecified) return Bounds::unspecified();
  std::optional<Bounds> result;
  a.for_each_piece([&](const Bounds& x) {
    b.for_each_piece([&](const Bounds& y) {
      if (result) {
        result->include(operation(x, y));
      } else {
        result = operation(x, y);
      }
    });
  });
  return *result;
}

int64_t wrapping(Binary::Op op, int64_t a, int64_t b, int64_t bits) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (op) {
    case Binary::add: return static_cast<int64_t>(x + y);
    case Binary::sub: return static_cast<int64_t>(x - y);
    case Binary::mul: return static_cast<int64_t>(x * y);
    case Binary::max: return std::max(a, b);
    case Binary::min: return std::min(a, b);
    case Binary::shl: return static_cast<int64_t>(x << (b & (bits - 1)));
    case Binary::shr: return a >> (b & (bits - 1));
    case Binary::bit_and: return a & b;
    case Binary::bit_or: return a | b;
    case Binary::bit_xor: return a ^ b;
    default: break;
  }
  if (b == 0) return op == Binary::rem ? a : -1;
  if (b == -1) return op == Binary::rem ? 0 : static_cast<int64_t>(0 - x);
  return op == Binary::rem ? a % b : a / b;
}

}  // namespace

int64_t integer_result(Binary::Op op, DType dtype, int64_t a, int64_t b) {
  const int64_t wide = wrapping(op, a, b, 8 * size_of(dtype));
  return dtype == DType::i32 ? static_cast<int32_t>(wide) : wide;
}

Arithmetic::Arithmetic(DType dtype, const Contract& contract)
    : dtype_(is_minifloat(dtype) ? DType::f32 : dtype),
      contract_(contract),
      model_(ErrorModel::of(has_intrinsics() ? contract.accuracy : Accuracy::standard)) {}

Real Arithmetic::gamma(Real count) const {
  const Real error = count * (unit() + kOwnError);
  return error < 1 ? error / (1 - error) : kRealInfinity;
}

double Arithmetic::units_of(Unary::Op op, double magnitude) const {
  if (op == Unary::tanh) return model_.tanh_units;
  const Function& function = function_of(op);
  return function.units +
         model_.exp_slope * function.log_base * std::min(magnitude, 2 * kWidestExpRange);
}

Bounds Arithmetic::any_integer(Real value) const {
  return {value, static_cast<Real>(range_of(dtype_).min), static_cast<Real>(range_of(dtype_).max)};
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
  return x;
}

Bounds Arithmetic::unary(Unary::Op op, const Bounds& x) const {
  if (is_float(dtype_))
    return by_pieces(x, Bounds::exactly(0),
                     [&](const Bounds& own, const Bounds&) { return float_unary(op, own); });
  const Bounds minus = binary(Binary::sub, Bounds::exactly(0), x);
  return op == Unary::neg ? minus : binary(Binary::max, x, minus);
}

Bounds Arithmetic::float_unary(Unary::Op op, const Bounds& x) const {
  const Function& function = function_of(op);
  Bounds result = op == Unary::tan ? tangent(x) : image(x, function.exact);
  if (op == Unary::sin) result = wave(x, function.exact, [](Real v) { return std::cos(v); });
  if (op == Unary::cos) result = wave(x, function.exact, [](Real v) { return -std::sin(v); });
  if (op == Unary::rsqrt && x.low < 0 && x.high >= 0) result.include(kRealInfinity);
  if (op == Unary::log1p && x.low < -1 && x.high >= -1) result.include(-kRealInfinity);
  // The oracle's own range is finite too. Past it, the true value is only known to be extreme.
  if ((function.log_base > 0 || op == Unary::expm1) && x.has_numbers()) {
    if (std::isfinite(x.low)) result.low = std::min(result.low, 0x1p16000L);
    if (std::isfinite(x.high) && op != Unary::expm1)
      result.high = std::max(result.high, 0x1p-16000L);
  }
  if (has_intrinsics() && (op == Unary::sin || op == Unary::cos))
    result = spread(result, wave_error(x.magnitude()));
  if (op == Unary::log && x.low <= 2 && x.high >= 0.5) result = spread(result, model_.log_absolute);
  result = approximated(result, units_of(op, static_cast<double>(x.magnitude())));
  if (has_intrinsics() && op == Unary::tan)
    result.include(quotient(float_unary(Unary::sin, x), float_unary(Unary::cos, x)));
  return result;
}

Bounds Arithmetic::binary(Binary::Op op, const Bounds& a, const Bounds& b) const {
  return by_pieces(a, b, [&](const Bounds& x, const Bounds& y) {
    return is_float(dtype_) ? float_binary(op, x, y) : integer_binary(op, x.hull(), y.hull());
  });
}

Bounds Arithmetic::quotient(const Bounds& a, const Bounds& b) const {
  Bounds result = approximated(image(a, b, std::divides()), kQuotient);
  // The intrinsic multiplies by a reciprocal, which is flushed if it is subnormal.
  if (has_intrinsics() && b.has_numbers() && b.magnitude() * smallest_normal() > 1)
    result.include(product(a, {0, -0.0L, 0.0L}));
  return result;
}

Bounds Arithmetic::float_binary(Binary::Op op, const Bounds& a, const Bounds& b) const {
  switch (op) {
    case Binary::add: return sum(a, b);
    case Binary::sub: return sum(a, negated(b));
    case Binary::mul: return product(a, b);
    case Binary::div: return quotient(a, b);
    case Binary::pow: {
      Bounds result = approximated(power(a, b), kCoarseFunction);
      if (has_intrinsics())
        result.include(unary(Unary::exp, approximated(product(b, unary(Unary::log, a)), 1)));
      return result;
    }
    default: {
      const auto pick = op == Binary::max ? larger : smaller;
      return image(a, b, [&](Real x, Real y) {
        return contract_.nan == NanRule::propagate && std::isunordered(x, y) ? Real{NAN}
                                                                             : pick(x, y);
      });
    }
  }
}

Bounds Arithmetic::integer_binary(Binary::Op op, const Bounds& a, const Bounds& b) const {
  const auto exact = [&](Real x, Real y) {
    return static_cast<Real>(
        integer_result(op, dtype_, static_cast<int64_t>(x), static_cast<int64_t>(y)));
  };
  // Only whole numbers lie within an integer's bounds.
  const std::array xs{std::ceil(a.low), std::floor(a.high)};
  const std::array ys{std::ceil(b.low), std::floor(b.high)};
  Bounds result{exact(a.value, b.value)};
  // A few possibilities are tried one by one, which is what keeps packed codes sharp.
  if ((xs[1] - xs[0] + 1) * (ys[1] - ys[0] + 1) <= 64) {
    for (int i = 0; i <= xs[1] - xs[0]; ++i) {
      for (int j = 0; j <= ys[1] - ys[0]; ++j) result.include(exact(xs[0] + i, ys[0] + j));
    }
    return result;
  }
  // Corners bound the rest unless something between them wraps, or divides by 0 or -1.
  bool is_monotonic = op == Binary::div ? b.low > 0 || b.high < -1 : op <= Binary::min;
  for (const Real x : xs) {
    for (const Real y : ys) {
      const Real z = exact(x, y);
      result.include(z);
      if (op < Binary::div) is_monotonic &= z == std::array{x + y, x - y, x * y}.at(op);
    }
  }
  return is_monotonic ? result : any_integer(result.value);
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
  if (a.is_unspecified || b.is_unspecified) return Bounds::unspecified();
  const auto possible = relations(a.hull(), b.hull());
  const auto actual = relations(Bounds::exactly(a.value), Bounds::exactly(b.value));
  Bounds result;
  for (size_t i = 0; i < possible.size(); ++i) {
    if (possible.at(i)) result.include(kHolds.at(op).at(i));
    if (actual.at(i)) result.value = kHolds.at(op).at(i);
  }
  return result;
}

Bounds select(const Bounds& predicate, const Bounds& a, const Bounds& b) {
  Bounds result = predicate.value != 0 ? a : b;
  if (predicate.low != predicate.high) result.include(predicate.value != 0 ? b : a);
  return result;
}

}  // namespace assay::oracle
