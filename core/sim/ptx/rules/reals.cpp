#include "core/sim/ptx/rules/reals.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace assay::ptx {
namespace {

DType dtype_of(Type type) {
  if (type.bits == 16) return type.kind == Type::brain ? DType::bf16 : DType::f16;
  return type.bits == 32 ? DType::f32 : DType::f64;
}

/// What turns the exponent of an f16, in an f32's place, into that of an f32.
constexpr uint32_t kRebias = (127 - 15) << 23;

void set_rounding(Rounding rounding) {
#ifdef __x86_64__
  // This leaves out the x87 unit, which nothing here uses and which is slow to set.
  constexpr std::array<unsigned, 4> kModes{_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN,
                                           _MM_ROUND_UP};
  _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK | kModes.at(static_cast<size_t>(rounding)));
#else
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes.at(static_cast<size_t>(rounding)));
#endif
}

}  // namespace

std::optional<Rounding> take_rounding(Reader& reader) {
  const std::optional<size_t> index = reader.take_one_of({"rn", "rz", "rm", "rp"});
  return index ? std::optional(static_cast<Rounding>(*index)) : std::nullopt;
}

Cell smallest_normal_of(Type type) { return Cell{1} << format_of(dtype_of(type)).fraction_bits; }

Cell infinity_of(Type type) { return magnitude_mask(type) & -smallest_normal_of(type); }

double widen(Cell bits, Type type) {
  return Scalar{dtype_of(type), bits & type.mask()}.to_double();
}

Cell quiet_nan(Cell nan, Type from, Type to) {
  const int growth =
      std::countr_zero(smallest_normal_of(to)) - std::countr_zero(smallest_normal_of(from));
  const Cell payload = nan & (smallest_normal_of(from) - 1);
  return ((nan & from.top_bit()) != 0 ? to.top_bit() : 0) | infinity_of(to) |
         smallest_normal_of(to) / 2 | (growth >= 0 ? payload << growth : payload >> -growth);
}

Cell narrow(double value, Type type, Rounding rounding) {
  if (type == kF64) return bits_of(value);
  if (std::isnan(value)) return magnitude_mask(type);
  const Cell nearest = Scalar::from_double(dtype_of(type), value).bits;
  if (rounding == Rounding::nearest) return nearest;
  // Neighbouring magnitudes have neighbouring bits.
  const double excess = std::abs(widen(nearest, type)) - std::abs(value);
  if (rounding == (std::signbit(value) ? Rounding::down : Rounding::up))
    return excess < 0 ? nearest + 1 : nearest;
  return excess > 0 ? nearest - 1 : nearest;
}

Formula half_to_single(Type type) {
  if (type.kind == Type::brain)
    return dense32<1>([](uint32_t a) { return bits_of(to_f32(a << 16)); });
  return dense32<1>([](uint32_t a) {
    const uint32_t magnitude = a & 0x7fff;
    const uint32_t subnormal = bits_of(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    const uint32_t normal = (magnitude << 13) + kRebias;
    const uint32_t finite = magnitude < 0x400 ? subnormal : normal;
    const uint32_t number = (a & 0x8000) << 16 | (magnitude == 0x7c00 ? 0x7f800000 : finite);
    return magnitude > 0x7c00 ? 0x7fffffff : number;
  });
}

Formula single_to_half(Type type) {
  if (type.kind == Type::brain) {
    return dense32<1>([](uint32_t a) {
      return std::isnan(to_f32(a)) ? 0x7fff : (a + 0x7fff + ((a >> 16) & 1)) >> 16;
    });
  }
  return dense32<1>([](uint32_t a) {
    const uint32_t magnitude = a & 0x7fffffff;
    // The last place of 0.5 is the least subnormal of an f16, so this sum does the rounding.
    const uint32_t subnormal = bits_of(to_f32(magnitude) + 0.5F) - bits_of(0.5F);
    const uint32_t normal = (magnitude - kRebias + 0xfff + ((a >> 13) & 1)) >> 13;
    const uint32_t number = to_f32(magnitude) < 0x1p-14F ? subnormal : std::min(normal, 0x7c00U);
    return std::isnan(to_f32(a)) ? 0x7fff : (a >> 16 & 0x8000) | number;
  });
}

Formula flush_formula(Type type) {
  return dense_for<1>(
      type.bits, [exponent = infinity_of(type), sign = type.top_bit()]<class Word>(Word a) {
        return static_cast<Word>(a & exponent) == 0 ? static_cast<Word>(a & sign) : a;
      });
}

Formula finish_result(Formula formula, Type type, Finish finish) {
  if (finish.flushes) formula = then(formula, flush_formula(type));
  if (!finish.saturates && !finish.rectifies) return formula;
  const Cell infinity = infinity_of(type);
  const Cell most = finish.saturates ? narrow(1, type) : infinity;
  const Cell for_nan = finish.saturates ? 0 : magnitude_mask(type);
  return then(formula, dense_for<1>(type.bits, [=]<class Word>(Word a) {
                const auto magnitude = static_cast<Word>(a & magnitude_mask(type));
                const Word positive = std::min(magnitude, static_cast<Word>(most));
                const Word clamped = static_cast<Word>(a & type.top_bit()) != 0 ? 0 : positive;
                return magnitude > static_cast<Word>(infinity) ? static_cast<Word>(for_nan)
                                                               : clamped;
              }));
}

Formula finished(Formula formula, size_t operands, Type type, Finish finish) {
  if (finish.flushes) formula = prepared(formula, operands, flush_formula(type.element()));
  formula = finish_result(formula, type.element(), finish);
  return type.is_pair ? in_halves(formula, operands) : formula;
}

// The compiler cannot move the arithmetic past the changes of mode, as it cannot see into the call.
Formula rounded(const Formula& formula, Rounding rounding) {
  if (rounding == Rounding::nearest) return formula;
  return {formula.is_narrow(), [=](const Inputs& in, Row& out) {
            set_rounding(rounding);
            formula(in, out);
            set_rounding(Rounding::nearest);
          }};
}

bool underflows(double exact, Type type, Rounding rounding) {
  return (narrow(2 * exact, type, rounding) & magnitude_mask(type)) < 2 * smallest_normal_of(type);
}

double sum_rounded_to_odd(double a, double b) {
  const double sum = a + b;
  const double from_b = sum - a;
  const double error = (a - (sum - from_b)) + (b - from_b);
  if (!std::isfinite(sum) || error == 0 || (bits_of(sum) & 1) != 0) return sum;
  return std::nextafter(sum, error * HUGE_VAL);
}

}  // namespace assay::ptx
