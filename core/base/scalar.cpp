#include "core/base/scalar.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace assay {
namespace {

static_assert(std::endian::native == std::endian::little, "values are kept as their low bytes");

int64_t saturate(double value, IntegerRange range) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(range.min)) return range.min;
  if (value >= static_cast<double>(range.max)) return range.max;
  return static_cast<int64_t>(value);
}

uint64_t mask_of(DType dtype) { return ~uint64_t{0} >> (64 - 8 * size_of(dtype)); }

// Keeps a sticky bit where a double has no room, so that a later narrowing rounds only once.
double to_double_rounding_to_odd(int64_t value) {
  constexpr int64_t kExact = int64_t{1} << 53;
  if (value > -kExact && value < kExact) return static_cast<double>(value);
  return static_cast<double>((value & ~int64_t{0x7ff}) | ((value & 0x7ff) != 0 ? 0x800 : 0));
}

}  // namespace

Scalar Scalar::other_from_double(DType dtype, double value) {
  if (dtype == DType::f64) return {dtype, std::bit_cast<uint64_t>(value)};
  if (dtype == DType::i1) return {dtype, value != 0 ? 1U : 0U};
  return from_integer(dtype, saturate(value, range_of(dtype)));
}

Scalar Scalar::from_integer(DType dtype, int64_t value) {
  if (is_integer(dtype)) return {dtype, value & mask_of(dtype)};
  return from_double(
      dtype, dtype == DType::f64 ? static_cast<double>(value) : to_double_rounding_to_odd(value));
}

int64_t Scalar::to_integer() const {
  if (dtype == DType::i1) return bits != 0 ? 1 : 0;
  const int64_t unused = is_unsigned(dtype) ? 0 : 64 - 8 * size_of(dtype);
  return static_cast<int64_t>(bits << unused) >> unused;
}

Scalar Scalar::cast(DType to) const {
  return is_float(dtype) ? from_double(to, to_double()) : from_integer(to, to_integer());
}

std::string to_string(Scalar scalar) {
  if (!is_float(scalar.dtype)) return fmt::to_string(scalar.to_integer());
  if (std::isnan(scalar.to_double())) return "nan";
  if (scalar.dtype == DType::f64) return fmt::to_string(scalar.to_double());
  return fmt::to_string(static_cast<float>(scalar.to_double()));
}

Scalar poison(DType dtype) {
  const uint64_t pattern = 0xa5a5a5a5a5a5a5a5 & mask_of(dtype);
  if (!is_float(dtype)) return {dtype, pattern};
  const FloatFormat format = format_of(dtype);
  // Conversions give the positive one of such a format's two NaNs.
  if (!format.has_infinity) return {dtype, mask_of(dtype)};
  const uint64_t quiet_bit = uint64_t{1} << (format.fraction_bits - 1);
  const uint64_t infinity = (mask_of(dtype) >> 1) & ~(2 * quiet_bit - 1);
  return {dtype, infinity | (pattern & (quiet_bit - 1))};
}

}  // namespace assay
