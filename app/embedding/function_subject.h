#pragma once

#include "assay/conforms.h"
#include "properties/specification.h"

namespace assay {

/// A function of the program itself, to be run on a function device.
class FunctionSubject final : public Subject {
 public:
  /// Throws InputError if the parameters do not fit the specification, or an option is wrong.
  FunctionSubject(std::shared_ptr<const Specification> specification, DType dtype,
                  const std::vector<detail::FunctionParameter>& parameters,
                  const ConformsOptions& options);

  std::optional<Domain> domain(const Knobs& /*knobs*/) const override { return domain_; }
  bool allows(const Knobs& knobs, const Sizes& sizes) const override;
  std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                       const Domain& within) const override;
  std::vector<PlanBuffer> buffers(const Sizes& sizes) const override {
    return specification_->buffers(sizes);
  }
  Plan plan(const Case& test) const override;
  Contract contract(const Case& test) const override;
  double work(const Knobs& /*knobs*/, const Sizes& sizes) const override {
    return specification_->work(sizes);
  }

  std::vector<HostTensor> true_results(const OpCall& call) const override {
    return specification_->true_results(call, contract_);
  }
  std::vector<Outcome> judge(const Case& test, const OpCall& call,
                             std::span<const std::vector<HostTensor>> candidates) const override {
    return specification_->judge(call, contract(test), candidates);
  }

 private:
  void limit_sizes(const std::map<std::string, SizeLimits>& limits);

  std::shared_ptr<const Specification> specification_;
  Contract contract_;
  std::function<int64_t(const Sizes&)> sum_depth_;
  Domain domain_;
  Sizes multiples_;
  /// Its parameters have the names of what they take.
  OutsideCode code_;
};

/// The place of an option's value among its choices. Throws InputError.
size_t choice_among(const char* option, const std::string& value,
                    const std::vector<std::string>& choices);

}  // namespace assay
