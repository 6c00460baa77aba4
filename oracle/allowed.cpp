#include "oracle/allowed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace assay {
namespace {

uint8_t flag_for(double result) {
  if (std::isnan(result)) return Allowed::kNan;
  if (std::isinf(result)) return Allowed::infinity_like(result);
  return result == 0 ? Allowed::kZero : 0;
}

/// What storing `exact` may give: results in a narrow float usually pass through f32 on the way.
std::pair<double, double> stored_range(DType dtype, double exact) {
  const double direct = round_to(dtype, exact);
  if (!is_minifloat(dtype)) return {direct, direct};
  const double twice = round_to(dtype, round_to(DType::f32, exact));
  return {std::min(direct, twice), std::max(direct, twice)};
}

/// Whether the result is what an fp8 may make of an end of the interval, or of a flagged infinity.
bool is_overflow(const Allowed& allowed, double reach, Scalar result) {
  const double got = result.to_double();
  const auto gives = [&](double exact) {
    const double other = other_overflow(exact, result.dtype);
    return got == other || got == round_to(result.dtype, exact) ||
           (std::isnan(got) && std::isnan(other));
  };
  return gives(allowed.value - reach) || gives(allowed.value + reach) ||
         ((allowed.flags & Allowed::kPositiveInfinity) != 0 && gives(HUGE_VAL)) ||
         ((allowed.flags & Allowed::kNegativeInfinity) != 0 && gives(-HUGE_VAL));
}

}  // namespace

bool Allowed::admits_on_any_ground(Scalar result) const {
  const double got = result.to_double();
  if (got == 0 && (flags & kSignedZero) != 0 && std::signbit(got) != std::signbit(value))
    return false;
  if (std::abs(got - value) <= radius || is_anything() || (flags & flag_for(got)) != 0) return true;
  if (std::isnan(value)) return std::isnan(got);
  // `value` was itself rounded, to double. Where the radius is 0 that is harmless: one addition or
  // product of f32 values rounds to the same f32 through double as it does directly.
  const double reach = radius == 0 || std::isinf(value) ? 0 : radius + 0x1p-52 * std::abs(value);
  if (is_minifloat(result.dtype) && is_overflow(*this, reach, result)) return true;
  // Rounding is monotonic, so the ends of the interval give the ends of what can be stored.
  return got >= stored_range(result.dtype, value - reach).first &&
         got <= stored_range(result.dtype, value + reach).second;
}

std::string to_string(const Allowed& allowed) {
  if (allowed.is_anything()) return "anything";
  std::string text = fmt::format("{:.10g}", std::isnan(allowed.value) ? NAN : allowed.value);
  if (std::isfinite(allowed.value)) text += fmt::format(" ± {:.3g}", allowed.radius);
  for (const double other : {0.0, double{NAN}, HUGE_VAL, -HUGE_VAL}) {
    if ((allowed.flags & flag_for(other) & ~flag_for(allowed.value)) != 0)
      text += fmt::format(" or {}", other);
  }
  return text;
}

}  // namespace assay
