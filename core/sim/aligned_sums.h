#pragma once

#include "core/sim/tensor_cores.h"

namespace assay::sim {

/// How a tensor core adds floating-point products. They are exact. It lines up some of them and the
/// sum so far by their exponents, cuts each short, and adds what is left with no further error.
/// The result is cut to an f32, or rounded to the nearest f16.
struct Alignment {
  /// How many registers deep the products are that it takes at a time.
  int depth;
  /// The bits that a term keeps below the largest exponent.
  int kept_bits;
  /// Those of an f32 result's fraction.
  int result_bits = 23;
};

/// As add_product().
void add_aligned(const MatrixProduct& product, const Alignment& alignment,
                 std::span<const Row* const> left, std::span<const Row* const> right,
                 std::span<Row* const> sums);

}  // namespace assay::sim
