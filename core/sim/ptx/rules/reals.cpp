#include "core/sim/ptx/rules/reals.h"

#include <cfenv>

namespace assay::ptx {
namespace {

DType dtype_of(Type type) {
  if (type.bits == 16) return type.kind == Type::brain ? DType::bf16 : DType::f16;
  return type.bits == 32 ? DType::f32 : DType::f64;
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

Formula flush_formula(Type type) {
  return dense<1>([exponent = infinity_of(type), sign = type.top_bit()](Cell a) {
    return (a & exponent) == 0 ? a & sign : a;
  });
}

Formula finish_result(Formula formula, Type type, Finish finish) {
  if (finish.flushes) formula = then(formula, flush_formula(type));
  if (!finish.saturates && !finish.rectifies) return formula;
  const Cell infinity = infinity_of(type);
  const Cell most = finish.saturates ? narrow(1, type) : infinity;
  const Cell for_nan = finish.saturates ? 0 : magnitude_mask(type);
  return then(formula, dense<1>([=](Cell a) {
                const Cell magnitude = a & magnitude_mask(type);
                const Cell clamped = (a & type.top_bit()) != 0 ? 0 : std::min(magnitude, most);
                return magnitude > infinity ? for_nan : clamped;
              }));
}

Formula finished(Formula formula, size_t operands, Type type, Finish finish) {
  if (finish.flushes) formula = prepared(formula, operands, flush_formula(type.element()));
  formula = finish_result(formula, type.element(), finish);
  return type.is_pair ? in_halves(formula, operands) : formula;
}

// The compiler cannot move the arithmetic past the changes of mode, as it cannot see into the call.
Formula rounded(Formula formula, Rounding rounding) {
  if (rounding == Rounding::nearest) return formula;
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  return [formula = std::move(formula),
          mode = kModes.at(static_cast<size_t>(rounding))](const Inputs& in) {
    std::fesetround(mode);
    const Row result = formula(in);
    std::fesetround(FE_TONEAREST);
    return result;
  };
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
