#pragma once

// What lies before and after each value of a program, as far as algebra could rearrange it.

#include <set>
#include <span>

#include "core/tensor/program.h"
#include "oracle/bounds/bounds_tensor.h"
#include "oracle/contract.h"

namespace assay::oracle {

/// What a value is made of. The counts stop at any function, since no rewrite reaches across one.
struct Origin {
  /// The half of the inputs that it depends on, if there is one.
  std::optional<DType> half;
  bool has_wider_input = false;
  /// Set if it is such a value, or one that scales have been applied to.
  std::optional<DType> fp8;
  /// Whether the program itself rounds to that fp8, so that it also works out the scales.
  bool is_quantized = false;
  /// The length of the longest sum of products of fp8 within it.
  double fp8_terms = 0;
  /// Whether it depends only on numbers and scalars.
  bool is_uniform = true;
  /// Whether it depends only on those and on tensors that are repeated along some axis.
  bool is_broadcast = true;
  /// The longest chain of additions within it, and the terms that are written out.
  double additions = 0;
  double addends = 1;
  /// Whether some elements may have fewer of either, as those from one branch of a select may.
  bool is_mixed = false;
  /// The terms that a factor could be applied to one by one.
  double unscaled_terms = 1;
  /// Those that products have been applied to already, which a further number could join.
  double scaled_terms = 1;
  bool is_product = false;
  /// The maximum that it is shifted by, if any.
  std::optional<tensor::ValueId> shift;
  /// Whether it is a multiple of the exponential of such a value.
  bool is_softmax_weight = false;

  bool is_compound() const { return additions > 0 || is_product; }
  bool may_be_no_sum() const { return additions == 0 || is_mixed; }
  bool may_be_one_addend() const { return addends == 1 || is_mixed; }
};

/// What becomes of a value, at most, along any of its uses.
struct Fate {
  /// The factors that could be folded into it.
  double scales = 0;
  /// The additions that its terms could go through.
  double additions = 0;
  /// The steps with a result of their own in which its terms could take part.
  double steps = 0;
  /// Of those, the products with a tensor that is not broadcast.
  double varied_steps = 0;
  /// The elements of it that one sum adds up with nothing in between.
  double repeats = 1;
  /// Whether some later step is not elementwise, so that one result may depend on several elements.
  bool meets_others = false;
  bool is_summed = false;
  /// Whether all factors on its way to that sum may be the same for every term.
  bool is_summed_evenly = false;
  bool is_averaged = false;
  /// Whether anything is done to it but moving and storing.
  bool is_computed_on = false;
  bool reaches_wide_result = false;

  void merge(const Fate& other);
};

struct Dataflow {
  /// The arguments are those of leeway_of().
  Dataflow(const tensor::Program& program, std::span<const BoundsTensor> inputs,
           std::span<const DType> results, const Contract& contract);

  std::vector<Origin> origins;
  std::vector<Fate> fates;
  /// The magnitudes of the program's finite constants that have one value throughout.
  std::set<double> constants;
};

/// Whether the operation adds up a number of terms for each element.
bool is_sum(const tensor::Operation& operation);

/// Whether each element of the result is one of this operand's, or of another like it.
bool only_moves(const tensor::Operation& operation, size_t operand);

}  // namespace assay::oracle
