#include "core/lower/conversion.h"

#include <cmath>

#include "core/kernel/builder.h"

namespace assay::lower {
namespace {

using tensor::Rounding;

Float floor_of(const Float& x) { return Float(unary(ir::Unary::floor, x)); }

Float to_whole_number(const Float& x, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest: return Float(unary(ir::Unary::round, x));
    case Rounding::down: return floor_of(x);
    case Rounding::up: return -floor_of(-x);
    default: return x;
  }
}

/// The greatest value of a narrower dtype that is not above `x`, which is an f64.
Float rounded_down(const Float& x, DType to) {
  const FloatFormat format = format_of(to);
  const auto nearest_to = [&](const Float& y) { return Float(cast(cast(y, to), DType::f64)); };
  const Float nearest = nearest_to(x);
  // This is over half the gap to the next value down, and under one and a half.
  const double unit = std::ldexp(1.0, -format.fraction_bits - 1);
  const Float step = max(abs(nearest) * (unit * (1 + 2 * unit)), format.smallest_subnormal());
  const Float below = nearest_to(min(nearest - step, format.largest()));
  return select(nearest > x, below, nearest);
}

Float rounded_as_asked(const Float& x, const tensor::Convert& op) {
  if (op.to == DType::f64 || op.rounding == Rounding::usual || op.rounding == Rounding::nearest)
    return x;
  const Float wide(cast(x, DType::f64));
  if (op.rounding == Rounding::down) return rounded_down(wide, op.to);
  if (op.rounding == Rounding::up) return -rounded_down(-wide, op.to);
  return select(wide < 0, -rounded_down(-wide, op.to), rounded_down(wide, op.to));
}

Value saturated(const Value& x, DType to) {
  if (is_float(to)) {
    if (!is_float(x.dtype()) && !is_minifloat(to)) return x;
    const Float wide(cast(x, DType::f64));
    const double largest = format_of(to).largest();
    return select(wide > largest, largest, select(wide < -largest, -largest, wide));
  }
  if (is_float(x.dtype()) || to == DType::i1) return x;
  return min(max(to_i64(x), range_of(to).min), range_of(to).max);
}

}  // namespace

DType computed_as(DType dtype) {
  if (is_minifloat(dtype)) return DType::f32;
  if (is_float(dtype)) return dtype;
  return is_subset(dtype, DType::i32) ? DType::i32 : DType::i64;
}

Value convert(const tensor::Convert& op, const Value& x) {
  Value y = op.saturates ? saturated(x, op.to) : x;
  if (op.rounding == Rounding::optional) return cast(y, computed_as(op.to));
  if (is_float(x.dtype()) && op.to != DType::i1)
    y = is_float(op.to) ? rounded_as_asked(Float(y), op) : to_whole_number(Float(y), op.rounding);
  return cast(cast(y, op.to), computed_as(op.to));
}

}  // namespace assay::lower
