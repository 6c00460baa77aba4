#pragma once

// Floats of under 32 bits, as their bits. The functions are inline, as every element of a case
// passes through them several times.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/base/dtype.h"

namespace assay {

constexpr uint64_t minifloat_sign(DType dtype) { return uint64_t{1} << (8 * size_of(dtype) - 1); }

/// The bits of +infinity, or of the largest number where the format has no infinity.
constexpr uint64_t minifloat_top(DType dtype) {
  const FloatFormat format = info_of(dtype).format;
  return minifloat_sign(dtype) - (format.has_infinity ? uint64_t{1} << format.fraction_bits : 2);
}

/// Rounds to nearest even, straight from the double: going through float would round twice. A
/// format with no infinity saturates.
[[gnu::always_inline]] inline uint64_t narrow_to_minifloat(double value, DType dtype) {
  const FloatFormat format = info_of(dtype).format;
  const uint64_t top = minifloat_top(dtype);
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = (bits >> 63) * minifloat_sign(dtype);
  if (std::isnan(value))
    return top + (format.has_infinity ? uint64_t{1} << (format.fraction_bits - 1) : 1);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023;
  if (exponent > format.max_exponent) return sign | top;

  const int stored_exponent = std::max(exponent, format.min_exponent());
  const int dropped = 52 - format.fraction_bits + stored_exponent - exponent;
  if (dropped > 53) return sign;
  const uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  const uint64_t odd = (significand >> dropped) & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading bit, and a carry out of the rounding, add themselves to the exponent field.
  const auto field = static_cast<uint64_t>(stored_exponent - format.min_exponent());
  return sign | std::min((field << format.fraction_bits) + rounded, top);
}

[[gnu::always_inline]] inline double widen_minifloat(uint64_t bits, DType dtype) {
  const FloatFormat format = info_of(dtype).format;
  const uint64_t magnitude = bits & (minifloat_sign(dtype) - 1);
  const uint64_t top = minifloat_top(dtype);
  const auto power_of_two = [](int exponent) {
    return static_cast<uint64_t>(1023 + exponent) << 52;
  };
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude >> format.fraction_bits == 0) {
    value = static_cast<double>(magnitude) *
            std::bit_cast<double>(power_of_two(format.min_exponent() - format.fraction_bits));
  } else if (magnitude == top && format.has_infinity) {
    value = std::numeric_limits<double>::infinity();
  } else if (magnitude <= top) {
    value = std::bit_cast<double>((magnitude << (52 - format.fraction_bits)) +
                                  power_of_two(format.min_exponent() - 1));
  }
  return (bits & minifloat_sign(dtype)) != 0 ? -value : value;
}

}  // namespace assay
