#include "core/base/scalar.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace assay {
namespace {

static_assert(std::endian::native == std::endian::little, "values are kept as their low bytes");

constexpr uint64_t kHalfSign = 0x8000;

constexpr uint64_t half_infinity(FloatFormat format) {
  return static_cast<uint64_t>(2 * format.max_exponent + 1) << format.fraction_bits;
}

// Straight from the double: going through float would round twice.
uint64_t narrow_to_half(double value, FloatFormat format) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = (bits >> 48) & kHalfSign;
  if (std::isnan(value)) return half_infinity(format) | uint64_t{1} << (format.fraction_bits - 1);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023;
  if (exponent > format.max_exponent) return sign | half_infinity(format);

  const int stored_exponent = std::max(exponent, format.min_exponent());
  const int dropped = 52 - format.fraction_bits + stored_exponent - exponent;
  if (dropped > 53) return sign;
  const uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  const uint64_t odd = (significand >> dropped) & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading bit, and a carry out of the rounding, add themselves to the exponent field.
  const auto field = static_cast<uint64_t>(stored_exponent - format.min_exponent());
  return sign | ((field << format.fraction_bits) + rounded);
}

double widen_f16(uint64_t bits) {
  const uint64_t magnitude = bits & (kHalfSign - 1);
  const uint64_t infinity = half_infinity(format_of(DType::f16));
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude < 0x400) {
    value = static_cast<double>(magnitude) * 0x1p-24;
  } else if (magnitude < infinity) {
    value = std::bit_cast<double>((magnitude << 42) + (uint64_t{1023 - 15} << 52));
  } else if (magnitude == infinity) {
    value = std::numeric_limits<double>::infinity();
  }
  return (bits & kHalfSign) != 0 ? -value : value;
}

template <class Integer>
Integer saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(value);
}

// Keeps a sticky bit where a double has no room, so that a later narrowing rounds only once.
double to_double_rounding_to_odd(int64_t value) {
  constexpr int64_t kExact = int64_t{1} << 53;
  if (value > -kExact && value < kExact) return static_cast<double>(value);
  return static_cast<double>((value & ~int64_t{0x7ff}) | ((value & 0x7ff) != 0 ? 0x800 : 0));
}

}  // namespace

Scalar Scalar::from_double(DType dtype, double value) {
  switch (dtype) {
    case DType::i1: return {dtype, value != 0 ? 1U : 0U};
    case DType::i32: return from_integer(dtype, saturate<int32_t>(value));
    case DType::i64: return from_integer(dtype, saturate<int64_t>(value));
    case DType::f32: return {dtype, std::bit_cast<uint32_t>(static_cast<float>(value))};
    case DType::f64: return {dtype, std::bit_cast<uint64_t>(value)};
    default: return {dtype, narrow_to_half(value, format_of(dtype))};
  }
}

Scalar Scalar::from_integer(DType dtype, int64_t value) {
  switch (dtype) {
    case DType::i1: return {dtype, value != 0 ? 1U : 0U};
    case DType::i32: return {dtype, static_cast<uint32_t>(value)};
    case DType::i64: return {dtype, static_cast<uint64_t>(value)};
    case DType::f64: return from_double(dtype, static_cast<double>(value));
    default: return from_double(dtype, to_double_rounding_to_odd(value));
  }
}

double Scalar::to_double() const {
  switch (dtype) {
    case DType::f16: return widen_f16(bits);
    case DType::bf16: return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case DType::f32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::f64: return std::bit_cast<double>(bits);
    default: return static_cast<double>(to_integer());
  }
}

int64_t Scalar::to_integer() const {
  if (dtype == DType::i1) return bits != 0 ? 1 : 0;
  return dtype == DType::i32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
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
  switch (dtype) {
    case DType::i1: return {dtype, 0xa5};
    case DType::i32: return {dtype, 0xa5a5a5a5};
    case DType::i64: return {dtype, 0xa5a5a5a5a5a5a5a5};
    case DType::f16: return {dtype, 0x7da5};
    case DType::bf16: return {dtype, 0x7fa5};
    case DType::f32: return {dtype, 0x7fa5a5a5};
    default: return {dtype, 0x7ff5a5a5a5a5a5a5};
  }
}

}  // namespace assay
