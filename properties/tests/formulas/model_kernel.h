#pragma once

// A stand-in for a kernel: a tensor program, run step by step in f32 as a kernel would run it. It
// shares no arithmetic with the oracle.

#include "core/tensor/program.h"
#include "properties/subjects/subject.h"

namespace assay::trials {

/// How a kernel takes one step.
struct Habit {
  enum Order : uint8_t { serial, backwards, lanes, pairwise };

  Order order = serial;
  /// Whether a product goes unrounded into the addition after it.
  bool is_fused = false;
  /// The ULP by which a function or a quotient is pushed off.
  int ulps = 0;
  /// What the result is rounded to, and what a sum is kept in.
  DType result = DType::f32;
  DType accumulator = DType::f32;
  /// Whether a result that is too large for its half stays in f32.
  bool avoids_overflow = false;
};

/// `habits` has one for each value of the program, which has no composites. Its f32 results are
/// stored as `dtype`.
std::vector<HostTensor> run_model(const tensor::Program& program, std::span<const Habit> habits,
                                  std::span<const HostTensor> inputs, DType dtype);

/// A reference and a box of sizes, for generating cases. It launches nothing.
class FormulaSubject final : public Subject {
 public:
  FormulaSubject(const std::string& text, DType dtype, const SizeRanges& ranges,
                 bool has_finite_values);

  void run(const Case& /*test*/, Device& /*device*/, DeviceTensors /*tensors*/) const override {}

 private:
  FormulaSubject(const std::shared_ptr<const Reference>& reference, const SizeRanges& ranges,
                 bool has_finite_values);
};

}  // namespace assay::trials
