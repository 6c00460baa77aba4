#include "core/sim/ptx/reductions.h"

#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

Cell sum_of_floats(Type type, Cell a, Cell b, bool flushes) {
  // Which NaN it is, and that it is not made quiet, is as in an H100's global memory.
  if (type == kF64 && (std::isnan(to_f64(a)) || std::isnan(to_f64(b))))
    return std::isnan(to_f64(b)) ? b : a;
  if (type != kF32) return narrow(widen(a, type) + widen(b, type), type);
  const auto flushed = [&](float x) {
    return flushes && std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
  };
  return bits_of(flushed(flushed(to_f32(a)) + flushed(to_f32(b))));
}

/// A NaN gives way to a number, and -0 lies below +0.
Cell extremum_of_floats(Type type, Cell a, Cell b, bool is_max) {
  const double x = widen(a, type);
  const double y = widen(b, type);
  if (std::isnan(x)) return std::isnan(y) ? magnitude_mask(type) : b;
  if (x == y) return is_max ? a & b : a | b;
  const bool takes_b = is_max ? y > x : y < x;
  return takes_b ? b : a;
}

}  // namespace

Cell reduce(Reduction reduction, Type type, Cell old, Cell given, bool flushes) {
  if (type.is_pair) {
    const auto half = [&](int shift) {
      return reduce(reduction, type.element(), (old >> shift) & 0xffff, (given >> shift) & 0xffff)
             << shift;
    };
    return half(0) | half(16);
  }
  if (type.is_float()) {
    return reduction == Reduction::add
               ? sum_of_floats(type, old, given, flushes)
               : extremum_of_floats(type, old, given, reduction == Reduction::max);
  }
  const bool is_below = type.ordinal(old) < type.ordinal(given);
  const bool is_above = type.ordinal(old) > type.ordinal(given);
  switch (reduction) {
    case Reduction::add: return old + given;
    case Reduction::bit_and: return old & given;
    case Reduction::bit_or: return old | given;
    case Reduction::bit_xor: return old ^ given;
    case Reduction::min: return is_above ? given : old;
    case Reduction::max: return is_below ? given : old;
    case Reduction::increment: return is_below ? old + 1 : 0;
    default: return old == 0 || is_above ? given : old - 1;
  }
}

bool can_reduce_in_bulk(Reduction reduction, Type type) {
  const bool is_extremum = reduction == Reduction::min || reduction == Reduction::max;
  if (type.is_float()) return reduction == Reduction::add || (is_extremum && type.is_half());
  if (reduction >= Reduction::increment) return type == Type{Type::unsigned_integer, 32};
  return type.bits >= 32;
}

}  // namespace assay::ptx
