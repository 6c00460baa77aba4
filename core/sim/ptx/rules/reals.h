#pragma once

// Floating-point values as a GPU treats them.

#include <bit>
#include <cmath>

#include "core/sim/ptx/reader.h"

namespace assay::ptx {

enum class Rounding : uint8_t { nearest, to_zero, down, up };

/// `.rn`, `.rz`, `.rm` or `.rp`.
std::optional<Rounding> take_rounding(Reader& reader);

/// What is done to an instruction's operands and its result.
struct Finish {
  /// `.ftz`: subnormals are zeros.
  bool flushes = false;
  /// `.sat`: to [0, 1], and NaN to 0.
  bool saturates = false;
  /// `.relu`
  bool rectifies = false;

  static Finish take(Reader& reader) {
    return {reader.take("ftz"), reader.take("sat"), reader.take("relu")};
  }
};

inline float to_f32(Cell bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
inline double to_f64(Cell bits) { return std::bit_cast<double>(bits); }

/// Every NaN in f32 is the same one.
inline uint32_t bits_of(float value) {
  return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
}
/// In f64 and from it, a NaN keeps as much of its payload as fits.
Cell quiet_nan(Cell nan, Type from, Type to);
inline Cell bits_of(double value) { return std::bit_cast<Cell>(value); }

// These take a type that is not a pair.

constexpr Cell magnitude_mask(Type type) { return type.mask() >> 1; }
Cell infinity_of(Type type);
Cell smallest_normal_of(Type type);
double widen(Cell bits, Type type);
Cell narrow(double value, Type type, Rounding rounding = Rounding::nearest);

/// From f16 or bf16 to f32, and back to the nearest. A NaN becomes the GPU's one NaN.
Formula half_to_single(Type type);
Formula single_to_half(Type type);

/// Of one operand: a subnormal to the zero of its sign.
Formula flush_formula(Type type);
Formula finish_result(Formula formula, Type type, Finish finish);
/// For a formula on single values of `type`, which may be a pair.
Formula finished(Formula formula, size_t operands, Type type, Finish finish);
/// With the processor set to round so.
Formula rounded(const Formula& formula, Rounding rounding);

/// Whether `.ftz` makes a zero of a result, as it would round to a subnormal given more digits.
bool underflows(double exact, Type type, Rounding rounding);

/// The exact sum, rounded so that it can be rounded again to fewer bits.
double sum_rounded_to_odd(double a, double b);

}  // namespace assay::ptx
