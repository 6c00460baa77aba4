#pragma once

#include <cstdint>
#include <string>

#include "core/base/dtype.h"
#include "core/base/minifloat.h"

namespace assay {

/// One value of any dtype: its bytes in memory, zero-extended. The conversions are always inlined,
/// so that a loop over a constant dtype keeps only its own branch.
struct Scalar {
  DType dtype = DType::i32;
  uint64_t bits = 0;

  /// Floats round to nearest even. Integers truncate and saturate, and NaN gives 0.
  [[gnu::always_inline]] static Scalar from_double(DType dtype, double value) {
    if (dtype == DType::f32) return {dtype, std::bit_cast<uint32_t>(static_cast<float>(value))};
    if (is_minifloat(dtype)) return {dtype, narrow_to_minifloat(value, dtype)};
    return other_from_double(dtype, value);
  }
  /// Floats round to nearest even, once. Integers wrap.
  static Scalar from_integer(DType dtype, int64_t value);

  /// Exact, except for an i64 beyond 2^53.
  [[gnu::always_inline]] double to_double() const {
    if (dtype == DType::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (dtype == DType::bf16) return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    if (is_minifloat(dtype)) return widen_minifloat(bits, dtype);
    return dtype == DType::f64 ? std::bit_cast<double>(bits) : static_cast<double>(to_integer());
  }
  /// The dtype must not be a float.
  int64_t to_integer() const;
  Scalar cast(DType to) const;

  bool operator==(const Scalar&) const = default;

 private:
  static Scalar other_from_double(DType dtype, double value);
};

/// The shortest text that reads back as the same value.
std::string to_string(Scalar scalar);

/// The nearest value of `dtype`.
inline double round_to(DType dtype, double value) {
  return Scalar::from_double(dtype, value).to_double();
}

/// What outputs hold before a kernel runs. For most floats it is a signalling NaN, which arithmetic
/// never produces, so an unwritten element is recognised even where NaN is the right answer.
Scalar poison(DType dtype);

}  // namespace assay
