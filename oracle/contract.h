#pragma once

#include <optional>

#include "core/base/dtype.h"
#include "core/base/util/enum_names.h"

namespace assay {

enum class Accuracy : uint8_t {
  standard,  ///< Maths functions and division within 2 ULP.
  fast,      ///< CUDA's intrinsics as documented, and subnormals may be flushed.
  tf32,      ///< As `fast`, and a matrix product may cut its f32 operands to 11 bits.
};
inline constexpr auto kAccuracyNames = enum_names<Accuracy>("standard", "fast", "tf32");

/// What max, min and a descending sort do with a NaN operand.
enum class NanRule : uint8_t {
  either,  ///< One of the two below, but always the same one.
  ignore,
  propagate,
};
inline constexpr auto kNanRuleNames = enum_names<NanRule>("either", "ignore", "propagate");

/// How far a kernel may depart from the formula as it is written.
enum class Rewrites : uint8_t {
  stable,  ///< It may compute the same real function by any stable algorithm.
  fusion,  ///< It may fuse steps and reorder a sum, and a composite may use its usual algorithms.
  none,    ///< It calls each function once, and keeps that function's own bound in ULP.
};

/// What a kernel promises about its arithmetic. Radii follow from this and from the inputs alone.
struct Contract {
  Accuracy accuracy = Accuracy::standard;
  /// Its longest chain of additions or rescalings. Unset allows any order of summation.
  std::optional<int64_t> sum_depth;
  /// Whether a variance is a sum of squared differences from a mean that was summed first.
  /// Otherwise Welford's updates are allowed too, whose bound is much looser in a long chain.
  bool has_two_pass_variance = false;
  NanRule nan = NanRule::either;
  /// Whether a kernel whose inputs are halves may round to that half between steps.
  bool rounds_between_steps = true;
  /// A half, if sums may be kept in one.
  DType accumulator = DType::f32;
  Rewrites rewrites = Rewrites::stable;

  /// What assay's own kernels are held to.
  static Contract strict() {
    return {.nan = NanRule::ignore, .rounds_between_steps = false, .rewrites = Rewrites::fusion};
  }
  bool allows_rewrites() const { return rewrites == Rewrites::stable; }
};

}  // namespace assay
