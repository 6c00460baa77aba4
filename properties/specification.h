#pragma once

#include "properties/subject.h"

namespace assay {

/// What an outside kernel must compute: a catalog op, or a tensor program.
class Specification {
 public:
  static std::shared_ptr<const Specification> of_op(const OpSignature& op, DType dtype);
  /// The program's f32 inputs and outputs are stored as `dtype`, and those of rank 0 are scalars.
  /// It may use the `ambient` sizes without declaring them. Throws tensor::ParseError.
  static std::shared_ptr<const Specification> of_program(std::string text, DType dtype,
                                                         const Sizes& ambient);

  virtual ~Specification() = default;

  virtual const OpSignature& signature() const = 0;
  virtual Sizes typical_sizes() const = 0;
  virtual bool allows(const Sizes& /*sizes*/) const { return true; }
  /// The signature's, and then a program's outputs.
  virtual std::vector<PlanBuffer> buffers(const Sizes& sizes) const = 0;
  /// As Subject::work, for the oracle.
  virtual double work(const Sizes& sizes) const = 0;

  virtual std::vector<HostTensor> true_results(const OpCall& call,
                                               const Contract& contract) const = 0;
  virtual std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                                     std::span<const std::vector<HostTensor>> candidates) const = 0;
};

}  // namespace assay
