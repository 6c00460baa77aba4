// `cvt` to and from values of under 16 bits, two to a register.

#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

/// A float of at most eight bits. A conversion to it saturates.
struct SmallFloat {
  int exponent_bits;
  int fraction_bits;
  /// The bits of its largest number. Any above them are not finite.
  Cell largest;
  /// Those that each of a pair takes up.
  int width = 8;

  Cell sign() const { return Cell{1} << (exponent_bits + fraction_bits); }
  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }

  double value_of(Cell bits) const {
    const Cell magnitude = bits & (sign() - 1);
    const int field = std::max(static_cast<int>(magnitude >> fraction_bits) - 1, 0);
    double value = std::ldexp(magnitude - (Cell{1} * field << fraction_bits),
                              field + least_exponent() - fraction_bits);
    if (magnitude > largest) value = magnitude % (1U << fraction_bits) == 0 ? HUGE_VAL : NAN;
    return (bits & sign()) != 0 ? -value : value;
  }

  Cell nearest_to(double value, bool rectifies) const {
    if (std::isnan(value)) return sign() - 1;
    if (rectifies && std::signbit(value)) return 0;
    const double magnitude = std::min(std::abs(value), 0x1p20);
    const int exponent =
        magnitude == 0 ? least_exponent() : std::max(std::ilogb(magnitude), least_exponent());
    const auto digits =
        static_cast<Cell>(std::nearbyint(std::ldexp(magnitude, fraction_bits - exponent)));
    const Cell bits = (Cell{1} * (exponent - least_exponent()) << fraction_bits) + digits;
    return std::min(bits, largest) | (std::signbit(value) ? sign() : 0);
  }
};

/// A power of two, as blocks of small floats are scaled by.
Cell to_scale(double value, bool rounds_up, bool saturates) {
  constexpr int kBias = 127;
  if (std::isnan(value)) return 0xff;
  const double magnitude = std::clamp(std::abs(value), 0x1p-127, 0x1p128);
  const int exponent = std::ilogb(magnitude);
  const int field = exponent + kBias + (rounds_up && magnitude > std::ldexp(1, exponent) ? 1 : 0);
  return std::min(field, saturates ? 0xfe : 0xff);
}

using OfDouble = std::function<Cell(double)>;

Ref field_of(Reader& r, Ref whole, int shift, int width) {
  return r.compute(r.temporary(32),
                   dense32<1>([=](uint32_t a) { return (a >> shift) & ((1U << width) - 1); }),
                   {whole}, Spread::bitwise);
}

/// The low part comes first.
void join(Reader& r, Ref result, const std::vector<Ref>& parts, int width) {
  const uint32_t mask = (1U << width) - 1;
  r.compute(result,
            dense32<2>([=](uint32_t a, uint32_t b) { return (a & mask) | (b & mask) << width; }),
            parts, Spread::bitwise);
}

/// From two f32, or from a pair of halves.
void narrow_pair(Reader& r, int width, const OfDouble& one) {
  const Type from = r.take_type();
  r.support(from == kF32 || (from.is_float() && from.is_pair));
  r.expect_operands(from == kF32 ? 3 : 2);
  // Each is narrowed by itself, so that an undefined one does not spoil the other.
  const Formula formula =
      sparse<1>([=, type = from.element()](Cell a) { return one(widen(a & type.mask(), type)); });
  std::vector<Ref> parts;
  for (const int high : {0, 1}) {
    const Ref own =
        from == kF32 ? r.source(2 - high, from) : field_of(r, r.source(1, from), 16 * high, 16);
    parts.push_back(r.compute(r.temporary(32), formula, {own}));
  }
  join(r, r.result(0, {.bits = 2 * width}), parts, width);
}

void widen_pair(Reader& r, int width, const std::function<double(Cell)>& value_of) {
  const Type to = r.take_type();
  r.support(r.take("rn") && to.is_float() && to.is_pair);
  const bool rectifies = r.take("relu");
  std::array<uint16_t, 256> table{};
  for (Cell bits = 0; bits < table.size(); ++bits) {
    const double value = value_of(bits);
    table[bits] = narrow(rectifies && value <= 0 ? 0 : value, to.element());
  }
  r.expect_operands(2);
  const Ref pair = r.source(1, {.bits = 2 * width});
  const Formula formula = sparse<1>([=](Cell a) { return table[a & 0xff]; });
  std::vector<Ref> halves;
  for (const int shift : {0, width})
    halves.push_back(r.compute(r.temporary(16), formula, {field_of(r, pair, shift, width)}));
  join(r, r.result(0, to), halves, 16);
}

void pack_integers(Reader& r) {
  r.support(r.take("sat") && r.take("s32"));
  const size_t index = r.require_one_of({"u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"});
  const Type part{index % 2 == 0 ? Type::unsigned_integer : Type::signed_integer,
                  16 >> (index / 2)};
  const auto least = part.is_signed() ? -static_cast<int32_t>(part.top_bit()) : 0;
  const auto clamped = [=](uint32_t a) {
    return static_cast<uint32_t>(
        std::clamp(static_cast<int32_t>(a), least, least + static_cast<int32_t>(part.mask())) &
        part.mask());
  };
  const bool has_rest = part.bits < 16;
  r.support(!has_rest || r.take("b32"));
  r.expect_operands(has_rest ? 4 : 3);
  std::vector<Ref> parts;
  for (const size_t i : {1, 2})
    parts.push_back(r.compute(r.temporary(32), dense32<1>(clamped), {r.source(i, kB32)}));
  parts.push_back(has_rest ? r.source(3, kB32) : r.constant(0));
  r.compute(r.result(0, kB32), dense32<3>([=](uint32_t a, uint32_t b, uint32_t c) {
              return (c << part.bits | (a & part.mask())) << part.bits | (b & part.mask());
            }),
            parts, Spread::bitwise);
}

}  // namespace

bool try_convert_packed(Reader& r) {
  static constexpr std::array<SmallFloat, 5> kFormats{
      {{4, 3, 0x7e}, {5, 2, 0x7b}, {2, 3, 0x1f}, {3, 2, 0x1f}, {2, 1, 0x7, 4}}};
  if (r.take("pack")) {
    pack_integers(r);
    return true;
  }
  const std::optional<size_t> index =
      r.take_one_of({"e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "e2m1x2", "ue8m0x2"});
  if (!index) return false;
  const bool narrows = Type::named(r.instruction().modifiers.back()).has_value();
  if (*index == kFormats.size() && narrows) {
    const bool rounds_up = r.require_one_of({"rz", "rp"}) == 1;
    narrow_pair(r, 8, [=, saturates = r.take("satfinite")](double a) {
      return to_scale(a, rounds_up, saturates);
    });
  } else if (*index == kFormats.size()) {
    widen_pair(r, 8,
               [](Cell a) { return a == 0xff ? NAN : std::ldexp(0x1p-127, static_cast<int>(a)); });
  } else if (const SmallFloat format = kFormats.at(*index); narrows) {
    r.support(r.take("rn") && r.take("satfinite"));
    narrow_pair(r, format.width, [=, rectifies = r.take("relu")](double a) {
      return format.nearest_to(a, rectifies);
    });
  } else {
    widen_pair(r, format.width, [=](Cell a) { return format.value_of(a); });
  }
  return true;
}

}  // namespace assay::ptx
