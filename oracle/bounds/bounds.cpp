#include "oracle/bounds/bounds.h"
#include "oracle/ulp.h"

#include <fmt/format.h>

namespace assay {

Real to_real(Scalar scalar) {
  return is_float(scalar.dtype) ? Real{scalar.to_double()} : static_cast<Real>(scalar.to_integer());
}

Scalar to_scalar(DType dtype, Real value) {
  if (!is_float(dtype)) return Scalar::from_integer(dtype, static_cast<int64_t>(value));
  return Scalar::from_double(
      dtype, dtype == DType::f32 ? static_cast<float>(value) : static_cast<double>(value));
}

Bounds Bounds::around(Real value, Real radius) {
  if (std::isinf(radius)) return anything(value);
  if (radius == 0 || !std::isfinite(value)) return exactly(value);
  return {value, value - radius, value + radius};
}

bool Bounds::contains(Real x) const {
  if (std::isnan(x)) return may_be_nan;
  bool is_inside = false;
  for_each_piece([&](const Bounds& piece) {
    is_inside |= piece.has_numbers() && !precedes(x, piece.low) && !precedes(piece.high, x);
  });
  return is_inside;
}

void Bounds::include(const Bounds& other) {
  may_be_nan = may_be_nan || other.may_be_nan;
  is_unspecified = is_unspecified || other.is_unspecified;
  extras |= other.extras;
  reach = std::max(reach, other.reach);
  if (!other.has_numbers()) return;
  // A zero that has been flushed has both signs. Any other, such as an integer's, is a plain
  // number.
  const auto is_special = [](const Bounds& x) {
    return x.low == x.high && (!x.is_one_number() || std::isinf(x.low));
  };
  if (has_numbers() && is_special(other) && (low != other.low || high != other.low)) {
    allow(other.low);
    return;
  }
  if (is_special(*this) && !is_special(other)) {
    allow(low);
    low = high = other.low;
  }
  include(other.low);
  include(other.high);
}

void Bounds::allow(Real special) {
  if (std::isnan(special)) {
    may_be_nan = true;
  } else if (!has_numbers()) {
    include(special);
    free_zero_sign();
  } else if (special == 0) {
    // Each extra doubles the work of every later step.
    if (low >= 0 || high <= 0) extras |= kZero;
  } else {
    extras |= special > 0 ? kPositiveInfinity : kNegativeInfinity;
  }
}

Bounds Bounds::hull() const {
  Bounds all = *this;
  for_each_piece([&](const Bounds& piece) {
    if (!piece.has_numbers()) return;
    all.include(piece.low);
    all.include(piece.high);
  });
  all.extras = 0;
  return all;
}

void Bounds::free_zero_sign() {
  if (low == 0) low = -0.0L;
  if (high == 0) high = 0.0L;
}

// Rounding is monotonic, so the ends give the ends.
Bounds Bounds::stored(DType dtype) const {
  if (!is_float(dtype) || !has_numbers()) return *this;
  Bounds result{.value = value, .may_be_nan = may_be_nan};
  for (const Real end : {low, high}) {
    if (dtype == DType::f64) {
      result.include(static_cast<double>(end));
    } else if (dtype == DType::f32) {
      result.include(static_cast<float>(end));
    } else {
      result.include(round_to(dtype, static_cast<double>(end)));
      result.include(round_to(dtype, static_cast<float>(end)));
      result.include(other_overflow(static_cast<double>(end), dtype));
    }
  }
  return result;
}

bool Bounds::admits(Scalar result) const {
  bool is_inside = false;
  for_each_piece([&](const Bounds& piece) {
    is_inside = is_inside || piece.stored(result.dtype).contains(to_real(result));
  });
  if (is_inside) return true;
  if (!is_integer(result.dtype) || !has_numbers()) return false;
  // An integer that does not fit the dtype that it is stored in may wrap, or saturate.
  const auto [min, max] = range_of(result.dtype);
  if (low >= static_cast<Real>(min) && high <= static_cast<Real>(max)) return false;
  const Real period = static_cast<Real>(max) - static_cast<Real>(min) + 1;
  const Real got = to_real(result);
  return got + std::ceil((low - got) / period) * period <= high ||
         (result.to_integer() == min && low < got) || (result.to_integer() == max && high > got);
}

std::string to_string(const Bounds& bounds) {
  if (!bounds.has_numbers()) return "nan";
  if (bounds.is_anything()) return "anything";
  const Real radius = std::max(bounds.high - bounds.value, bounds.value - bounds.low);
  // Enough digits to show where the radius begins.
  const int digits = radius < 1e-9L * std::abs(bounds.value) ? 19 : 10;
  std::string text = fmt::format("{:.{}g}", bounds.low, digits);
  if (bounds.low != bounds.high) {
    text = radius <= std::abs(bounds.value) / 4 && std::isfinite(radius)
               ? fmt::format("{:.{}g} ± {:.3g}", bounds.value, digits, radius)
               : fmt::format("{} to {:.{}g}", text, bounds.high, digits);
  }
  if ((bounds.extras & Bounds::kZero) != 0) text += " or 0";
  if ((bounds.extras & Bounds::kPositiveInfinity) != 0) text += " or inf";
  if ((bounds.extras & Bounds::kNegativeInfinity) != 0) text += " or -inf";
  return bounds.may_be_nan ? text + " or nan" : text;
}

}  // namespace assay
