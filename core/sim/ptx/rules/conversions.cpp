// `cvt`, and conversions between address spaces.

#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

Cell greatest_of(Type type) { return type.is_signed() ? type.mask() >> 1 : type.mask(); }
Cell least_of(Type type) { return type.is_signed() ? -type.top_bit() : 0; }

double to_whole(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest: return std::nearbyint(value);
    case Rounding::to_zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    default: return std::ceil(value);
  }
}

std::optional<Rounding> take_whole_rounding(Reader& r) {
  const std::optional<size_t> index = r.take_one_of({"rni", "rzi", "rmi", "rpi"});
  return index ? std::optional(static_cast<Rounding>(*index)) : std::nullopt;
}

void integer_to_integer(Reader& r, Type to, Type from) {
  if (!r.take("sat")) {
    const auto rule = [=](Cell a) { return to.extend(from.extend(a)); };
    const auto lengthen = [=, sign = from.is_signed() ? ~0U : 0](uint32_t a) {
      const auto low = static_cast<uint32_t>(from.extend(a));
      return Halves{low, -(low >> 31) & sign};
    };
    r.compute(to.bits == 64 && from.bits < 64 ? dense<1, uint32_t, Halves>(lengthen)
                                              : dense_for<1>(r.bits_of(r.result(0, to)), rule),
              {to, from}, Spread::bitwise);
    return;
  }
  r.compute(sparse<1>([=](Cell a) {
              const Cell value = from.extend(a);
              if (!from.is_signed() || static_cast<int64_t>(value) >= 0)
                return std::min(value, greatest_of(to));
              return to.is_signed() ? std::max(value, least_of(to)) : 0;
            }),
            {to, from});
}

void integer_to_float(Reader& r, Type to, Type from) {
  const Rounding rounding = take_rounding(r).value_or(Rounding::nearest);
  Formula formula = sparse<1>([=](Cell a) {
    const Cell value = from.extend(a);
    // Each part is exact.
    const Type upper{from.kind, 32};
    const double high =
        0x1p32 * static_cast<double>(static_cast<int64_t>(upper.extend(value >> 32)));
    const auto low = static_cast<double>(value & UINT32_MAX);
    if (value == 0) return Cell{0};
    return to == kF64 ? bits_of(high + low) : narrow(sum_rounded_to_odd(high, low), to, rounding);
  });
  if (to == kF32 && rounding == Rounding::nearest && from.bits <= (from.is_signed() ? 32 : 16)) {
    formula = dense32<1>(
        [=](Cell a) { return bits_of(static_cast<float>(static_cast<int32_t>(from.extend(a)))); });
  }
  r.compute(finish_result(to == kF64 ? rounded(formula, rounding) : formula, to, Finish::take(r)),
            {to, from});
}

/// What a cast in C++ becomes, in a way that vectorises.
Formula truncated_to_int() {
  return dense32<1>([](Cell a) {
    const float value = to_f32(a);
    const auto within = static_cast<int32_t>(std::abs(value) < 0x1p31F ? value : 0);
    const int32_t unless_large = value <= -0x1p31F ? INT32_MIN : within;
    return value >= 0x1p31F ? INT32_MAX : unless_large;
  });
}

void float_to_integer(Reader& r, Type to, Type from) {
  const std::optional<Rounding> rounding = take_whole_rounding(r);
  r.support(rounding.has_value());
  r.take("sat");
  const Cell for_nan = from == kF64 || to.bits == 64 ? to.extend(to.top_bit()) : 0;
  const double beyond = std::ldexp(1, to.bits - (to.is_signed() ? 1 : 0));
  Formula formula = sparse<1>([=](Cell a) {
    const double whole = to_whole(widen(a, from), *rounding);
    if (std::isnan(whole)) return for_nan;
    if (whole >= beyond) return greatest_of(to);
    if (whole <= (to.is_signed() ? -beyond : 0)) return least_of(to);
    return whole < 0 ? -static_cast<Cell>(-whole) : static_cast<Cell>(whole);
  });
  if (from == kF32 && to == Type{Type::signed_integer, 32} && rounding == Rounding::to_zero &&
      r.bits_of(r.result(0, to)) == 32)
    formula = truncated_to_int();
  r.compute(r.take("ftz") && from == kF32 ? prepared(formula, 1, flush_formula(from)) : formula,
            {to, from});
}

constexpr Cell kTensorStep = 0x2000;

/// To the bits of an f32 that has 10 in its fraction.
Formula tensor_formula(Reader& r) {
  const size_t mode = r.require_one_of({"rna", "rz", "rn"});
  const bool rectifies = r.take("relu");
  const bool saturates = r.take("satfinite");
  return sparse<1>([=](Cell a) {
    const std::array<Cell, 3> added{kTensorStep / 2, 0,
                                    kTensorStep / 2 - 1 + ((a / kTensorStep) & 1)};
    if (std::isnan(to_f32(a)) && mode != 0) return magnitude_mask(kF32) & -kTensorStep;
    if (rectifies && std::signbit(to_f32(a))) return Cell{0};
    // `.rna` merely cuts a NaN short.
    const Cell bits = (std::isnan(to_f32(a)) ? a : a + added[mode]) & -kTensorStep;
    return saturates && !std::isfinite(to_f32(bits)) ? bits - kTensorStep : bits;
  });
}

Formula float_formula(Reader& r, Type to, Type from, bool flushes) {
  const std::optional<Rounding> whole = take_whole_rounding(r);
  const Rounding rounding = take_rounding(r).value_or(Rounding::nearest);
  // Either register may be wider than its type.
  if (from.kind == Type::brain && to == kF32 && !flushes)
    return dense32<1>([](uint32_t a) { return a << 16; });
  if (to == from && !to.is_half() && !whole && !flushes) return identity(to.bits);
  if (from == kF16 && to == kF32 && !whole) return half_to_single(from);
  if (from == kF32 && to.is_half() && !whole && rounding == Rounding::nearest)
    return single_to_half(to);
  return sparse<1>([=](Cell a) {
    const double value = widen(a, from);
    if (std::isnan(value) && (to == kF64 || from == kF64))
      return quiet_nan(flushes && from == kF32 ? magnitude_mask(from) : a, from, to);
    if (flushes && to == kF32 && underflows(value, to, rounding))
      return std::signbit(value) ? to.top_bit() : 0;
    return narrow(whole ? to_whole(value, *whole) : value, to, rounding);
  });
}

void float_to_float(Reader& r, Type to, Type from) {
  if (to.kind == Type::tensor) {
    r.compute(tensor_formula(r), {to, from});
    return;
  }
  const Type one = to.element();
  Finish finish = Finish::take(r);
  // Whatever the manual says, an H100 does not flush on the way to f16.
  const bool flushes = std::exchange(finish.flushes, false) && one != kF16;
  Formula formula = float_formula(r, one, from, flushes);
  if (flushes && from == kF32) formula = prepared(formula, 1, flush_formula(from));
  formula = finish_result(formula, one, finish);
  if (r.take("satfinite")) {
    formula = then(formula, dense<1>([=, infinity = infinity_of(one)](Cell a) {
                     return (a & magnitude_mask(one)) == infinity ? a - 1 : a;
                   }));
  }
  if (!to.is_pair) {
    r.compute(formula, {to, from});
    return;
  }
  r.expect_operands(3);
  const Ref high = r.compute(r.temporary(16), formula, {r.source(1, from)});
  const Ref low = r.compute(r.temporary(16), formula, {r.source(2, from)});
  r.compute(r.result(0, to),
            dense32<2>([](uint32_t a, uint32_t b) { return a << 16 | (b & 0xffff); }), {high, low},
            Spread::bitwise);
}

void convert(Reader& r) {
  if (try_convert_packed(r)) return;
  const Type to = r.take_type();
  const Type from = r.take_type();
  r.support(to.kind > Type::untyped && from.kind > Type::untyped && from.kind != Type::tensor &&
            !from.is_pair);
  r.support((!to.is_pair && to.kind != Type::tensor) || (to.is_float() && from == kF32));
  if (from.is_float()) {
    (to.is_float() ? float_to_float : float_to_integer)(r, to, from);
  } else {
    (to.is_float() ? integer_to_float : integer_to_integer)(r, to, from);
  }
}

Space require_space(Reader& r) {
  // A kernel's parameters lie in constant memory, as they do on a GPU.
  if (r.take_one_of({"param", "param::entry"})) return Space::constant;
  const std::optional<Space> space = take_space(r);
  r.support(space.has_value());
  return *space;
}

void convert_address(Reader& r) {
  const bool is_from_generic = r.take("to");
  const Space space = require_space(r);
  const Type type = r.take_type();
  Formula formula = identity();
  if (space != Space::global)
    formula = is_from_generic ? identity(32) : dense<1>([](Cell a) { return to_generic(a); });
  r.compute(formula, {type, kB32}, space == Space::global ? Spread::copy : Spread::whole);
}

void test_space(Reader& r) {
  r.compute(sparse<1>([space = require_space(r), has_peers = r.names("shared::cluster")](Cell a) {
              return space_of(a) == space && (space != Space::shared || has_peers || !is_of_peer(a))
                         ? 1U
                         : 0U;
            }),
            {kPredicate, kB64});
}

}  // namespace

const Rules& conversion_rules() {
  static const Rules rules{{"cvt", convert}, {"cvta", convert_address}, {"isspacep", test_space}};
  return rules;
}

}  // namespace assay::ptx
