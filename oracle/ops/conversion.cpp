#include "oracle/ops/ops.h"
#include "oracle/ulp.h"

namespace assay::oracle {
namespace {

using tensor::Rounding;

template <class Number>
Number to_whole_number(Number x, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest: return std::nearbyint(x);
    case Rounding::down: return std::floor(x);
    case Rounding::up: return std::ceil(x);
    default: return std::trunc(x);
  }
}

/// A conversion of single values. Each is monotonic, but for integers that wrap.
class Converter {
 public:
  Converter(const tensor::Convert& op, DType from) : op_(op), from_(from) {
    if (op.rounding == Rounding::usual && is_float(op.to)) op_.rounding = Rounding::nearest;
  }

  /// Nothing unless all of the ball gives one result, and that is easy to work out.
  Ball operator()(const Ball& x) const {
    if (!(x.magnitude() < 0x1p53) || op_.to == DType::i1) return Ball::none();
    if (is_float(op_.to)) {
      const bool is_plain = op_.rounding == Rounding::nearest && x.radius == 0 &&
                            x.magnitude() <= format_of(op_.to).largest();
      return is_plain ? Ball{round_to(op_.to, x.value)} : Ball::none();
    }
    const double low = to_whole_number(x.value - x.radius, op_.rounding);
    const double high = to_whole_number(x.value + x.radius, op_.rounding);
    return low == high && fits(low) ? Ball{low + 0} : Ball::none();
  }

  Bounds operator()(const Bounds& x) const {
    if (x.is_unspecified) return x;
    if (op_.to == DType::i1) return compare(tensor::Compare::ne, x, Bounds::exactly(0));
    Bounds result{of(x.value)};
    x.for_each_piece([&](const Bounds& piece) { result.include(of_interval(piece)); });
    return is_float(op_.to) ? result : result.hull();
  }

 private:
  bool fits(Real x) const {
    return x >= static_cast<Real>(range_of(op_.to).min) &&
           x <= static_cast<Real>(range_of(op_.to).max);
  }
  bool wraps() const { return !is_float(from_) && !is_float(op_.to) && !op_.saturates; }

  Bounds of_interval(const Bounds& x) const {
    Bounds result;
    if (x.may_be_nan) result.include(of(NAN));
    if (!x.has_numbers()) return result;
    if (wraps() && x.low != x.high && !(fits(x.low) && fits(x.high))) {
      return {0, static_cast<Real>(range_of(op_.to).min), static_cast<Real>(range_of(op_.to).max)};
    }
    for (const Real end : {x.low, x.high}) {
      result.include(of(end));
      if (!is_float(op_.to) || op_.rounding != Rounding::nearest || op_.saturates) continue;
      // It may pass through f32 on the way. Unless told, an fp8 may saturate or not.
      const Bounds stored = Bounds::exactly(end).stored(op_.to);
      if (from_ != DType::f64 || size_of(op_.to) == 1) result.include(stored);
    }
    return result;
  }

  Real of(Real x) const {
    if (is_float(op_.to)) return to_float(x);
    if (std::isnan(x)) return 0;
    if (wraps()) return to_real(Scalar::from_integer(op_.to, static_cast<int64_t>(x)));
    const auto [min, max] = range_of(op_.to);
    // Adding 0 turns -0 into the integer 0.
    return std::clamp<Real>(to_whole_number(x, op_.rounding), static_cast<Real>(min),
                            static_cast<Real>(max)) +
           0;
  }

  Real to_float(Real x) const {
    const FloatFormat format = format_of(op_.to);
    const Real largest = format.largest();
    const bool saturates = op_.saturates || !format.has_infinity;
    if (std::isnan(x) || x == 0) return x;
    if (std::isinf(x)) return saturates ? std::copysign(largest, x) : x;
    const Real step =
        std::ldexp(1.0L, std::max(std::ilogb(x), format.min_exponent()) - format.fraction_bits);
    const Real rounded = step * to_whole_number(x / step, op_.rounding);
    if (std::abs(rounded) <= largest) return rounded;
    const bool goes_outwards = op_.rounding == Rounding::nearest ||
                               op_.rounding == (x > 0 ? Rounding::up : Rounding::down);
    return std::copysign(goes_outwards && !saturates ? kRealInfinity : largest, x);
  }

  tensor::Convert op_;
  DType from_;
};

BoundsTensor converted(const Step& step, const Converter& converter, const BoundsTensor& x) {
  return BoundsTensor::derived(x.size(), {x, x}, [=](const Positions& wanted) {
    Tile tile = x.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      if (const Ball result = converter(tile[i]); result.is_held()) {
        tile.set(i, result);
      } else {
        tile.set(i, step.noting(converter(tile.bounds(i)), true));
      }
    }
    return tile;
  });
}

/// An integer that is a span comes from a jump, which a pass that screens must not forget.
BoundsTensor without_spans(const Step& step, const BoundsTensor& x) {
  return BoundsTensor::derived(x.size(), {x}, [=](const Positions& wanted) {
    Tile tile = x.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      if (!tile[i].is_held()) tile.set(i, step.noting(tile.bounds(i), true));
    }
    return tile;
  });
}

}  // namespace

BoundsTensor convert(const Step& step, const tensor::Convert& op, DType from,
                     const BoundsTensor& x) {
  if (step.leeway.is_optional && !op.saturates) return x;
  // A half may arrive unrounded, so a directed rounding can move it.
  const bool is_directed = op.rounding != Rounding::usual && op.rounding != Rounding::nearest;
  if (is_subset(from, op.to) && !(op.saturates && is_float(from)) &&
      !(is_directed && is_half(from)))
    return is_float(from) || !step.pass.screens() ? x : without_spans(step, x);
  const auto round = [&](const BoundsTensor& y) { return converted(step, Converter(op, from), y); };
  return is_float(from) && op.to != DType::i1 ? quantized(step, x, op.to, round) : round(x);
}

// The oracle keeps neither a NaN's payload nor, after arithmetic, the sign of a zero.
BoundsTensor bitcast(const Step& step, DType from, DType to, const BoundsTensor& x) {
  return BoundsTensor::derived(x.size(), {x, x}, [=](const Positions& wanted) {
    Tile tile = x.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      const Bounds own = tile.bounds(i);
      const Real value = to_real({to, to_scalar(from, own.value).bits});
      const Bounds stored = own.stored(from);
      const bool is_known = own.extras == 0 && stored.is_exact() && !own.may_be_nan &&
                            (stored.low != 0 || !is_float(from) || x.traits.has_signed_zeros);
      const Bounds any = is_float(to) ? Bounds::anything(value)
                                      : Arithmetic(to, step.contract()).any_integer(value);
      if (!own.is_unspecified)
        tile.set(i, step.noting(is_known ? Bounds::exactly(value) : any, true));
    }
    return tile;
  });
}

}  // namespace assay::oracle
