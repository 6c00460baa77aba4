#pragma once

#include "core/kernel/builder.h"

namespace assay {

/// An op's arguments inside a kernel. Declares them in the one order that every catalog kernel
/// has: buffers, then the sizes that are not fixed, then scalars.
class Operands {
 public:
  Operands(Builder& builder, const OpSignature& op, DType dtype, const Sizes& fixed_sizes);

  const OpSignature& op() const { return *op_; }
  /// These throw BuildError for a name that the op lacks.
  const Buffer<Float>& floats(const std::string& name) const;
  const Buffer<Int>& integers(const std::string& name) const;
  const Axis& axis(const std::string& name) const;
  const Float& scalar(const std::string& name) const;

  /// Whether the schedule's vectors are aligned in every row of each buffer whose last axis this
  /// is.
  Bool runs_are_aligned(const std::string& last_axis) const;

 private:
  const OpSignature* op_;
  Named<Buffer<Float>> floats_;
  Named<Buffer<Int>> integers_;
  Named<Axis> axes_;
  Named<Float> scalars_;
};

}  // namespace assay
