#pragma once

// A reference is a function of real numbers, so a kernel need not take its steps. This works out,
// from a program's shape alone, how much each step's bound must grow to cover the other ways to the
// same result. docs/radii.md has the reasoning.

#include <array>
#include <span>

#include "core/tensor/program.h"
#include "oracle/bounds/bounds_tensor.h"
#include "oracle/contract.h"

namespace assay::oracle {

/// Roundings that a value may go through.
struct Slack {
  /// In the precision that is computed in.
  double units = 0;
  /// To `half`.
  double half_units = 0;
  std::optional<DType> half;
  /// Whether just this value is rounded, and no multiple or part of it. If it is known exactly,
  /// then so is what rounding does to it.
  bool is_of_itself = false;
  /// Whether they are those of a reciprocal, which is exact for a power of two.
  bool is_of_reciprocal = false;
  /// Whether it is a number whose roundings to the half are those of its products with tensors.
  /// They then differ from element to element, but for the common ones.
  bool is_of_products = false;
  bool may_overflow_half = true;
  /// Whether each element of an output depends on just one of the elements that are rounded.
  bool stays_apart = false;
  /// Of those above, the ones that may move all elements the same way.
  double common_units = 0;
  double common_half_units = 0;

  bool is_none() const { return units == 0 && half_units == 0 && common_units == 0; }
};

/// What one step of a program is allowed.
struct Leeway {
  /// The dtype that it is computed in.
  DType dtype = DType::f32;
  /// The half that it may work in.
  std::optional<DType> half;
  /// Whether it gives new floats, as opposed to ones that it has been given.
  bool has_new_result = false;
  /// Its result's rounding, which a result that is only stored does without.
  Slack own;
  bool is_only_stored = false;
  /// For some of its operands, by position, on top of their own.
  std::vector<std::pair<size_t, Slack>> operands;

  /// Whether its terms or factors may be grouped with others, and so overflow or underflow where
  /// they would not as written.
  bool is_regrouped = false;
  /// For a product: whether a factor is a sum, over whose terms the other may be spread.
  bool has_terms = false;
  /// For a product: the terms that it may be taken with one by one, each rounded to its half.
  double terms_in_half = 0;
  /// For a product in f16: whether each operand is a sum that nothing has scaled yet. Its reach
  /// counts for this product, and for none after it.
  std::array<bool, 2> ends_reach{};
  /// For a quotient: whether the divisor is a product, whose factors may divide one at a time.
  bool has_product_below = false;
  /// For an addition: the operand that the other's sum of fp8 may start from.
  std::optional<size_t> start_of_fp8_sum;
  /// For a conversion: whether a kernel may keep more digits than it asks for.
  bool is_optional = false;

  // For a sum.
  /// Its terms may join those of this many sums like it in one chain.
  double repeats = 1;
  /// The further additions that its terms may go through.
  double later_additions = 0;
  /// Whether its other terms may be summed and rounded to the half before they meet its start.
  bool may_add_start_last = false;
  /// Whether it may be a running mean, which rounds at every term, zeros included.
  bool is_mean = false;
  /// Whether its terms are squares, so that it is never negative.
  bool is_of_squares = false;
  /// Whether its terms are softmax's weights, whose running sum may be rescaled at every term.
  bool is_rescaled = false;
  /// The maximum that those weights are shifted by, with which it may be kept as a log-sum-exp.
  std::optional<tensor::ValueId> shift;
  bool may_use_tensor_cores = false;
  /// Whether both its factors are fp8, of whose sums some tensor cores keep only 13 bits.
  bool is_of_fp8 = false;
  /// Whether the program itself rounds either of them to fp8.
  bool is_quantized = false;
  /// The operands that may be fp8 factors of such a sum, and are not scaled yet.
  std::vector<std::pair<size_t, DType>> fp8_factors;

  /// A rewrite that overflows an f16 where the formula does not is a fault. So in f16 a value's
  /// reach matters only for underflow.
  bool is_in_f16() const { return half == DType::f16; }
};

/// For each value of the program. `results` are the dtypes in which its outputs are stored, or
/// none if they go on to further steps.
std::vector<Leeway> leeway_of(const tensor::Program& program, std::span<const BoundsTensor> inputs,
                              std::span<const DType> results, const Contract& contract);

}  // namespace assay::oracle
