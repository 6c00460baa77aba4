#pragma once

#include <algorithm>
#include <bit>

#include "core/base/dtype.h"
#include "core/base/scalar.h"

namespace assay {

/// The distance between the dtype's values around this one, unless that is subnormal in f64.
inline double ulp_at(double value, DType dtype) {
  constexpr int kBias = 1023;
  const FloatFormat format = format_of(dtype);
  const int exponent = static_cast<int>((std::bit_cast<uint64_t>(value) >> 52) & 0x7ff) - kBias;
  const int place =
      std::clamp(exponent, format.min_exponent(), format.max_exponent) - format.fraction_bits;
  return std::bit_cast<double>(static_cast<uint64_t>(std::max(place + kBias, 1)) << 52);
}

/// What storing a number as an fp8 may give, besides round_to(). Past the largest value, CUDA's
/// conversions saturate, while PyTorch's give infinity, or NaN where the format has none.
inline double other_overflow(double value, DType dtype) {
  const FloatFormat format = format_of(dtype);
  if (size_of(dtype) > 1 || !(std::abs(value) > format.largest())) return round_to(dtype, value);
  return format.has_infinity ? std::copysign(format.largest(), value) : NAN;
}

}  // namespace assay
