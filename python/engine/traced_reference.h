#pragma once

#include "core/base/util/memo.h"
#include "python/engine/cost_model.h"
#include "python/engine/harness.h"
#include "python/engine/listed_domain.h"

#include "properties/subjects/reference.h"

namespace assay::python {

/// The reference of one trace. Throws Unavailable if the program is over one of the limits.
std::shared_ptr<const Reference> reference_of(const Trace& trace);

/// A Python function that makes arguments from random draws, followed by a reference that is traced
/// on those. Its signature's inputs are the draws.
class TracedReference final : public Reference {
 public:
  /// The harness must outlive it. `typical` and `others` are as CostModel has them.
  TracedReference(OpSignature draws, DType dtype, Harness& harness,
                  std::shared_ptr<const ListedDomain> domain, const Sizes& typical,
                  const Sizes& others);

  std::vector<BufferDesc> buffers(const Sizes& sizes) const override;
  int64_t largest_in_signature(const Sizes& sizes) const override;
  Sizes typical_sizes() const override { return typical_; }
  bool allows(const Sizes& sizes) const override { return domain_->allows({}, sizes); }
  double formula_steps(const Sizes& sizes) const override;
  double work(const Sizes& sizes) const override;
  double oracle_steps(const Sizes& sizes) const override;
  std::vector<HostTensor> true_results(const OpCall& call, const Contract& contract) const override;
  std::vector<Outcome> judge(const OpCall& call, const KernelContract& contract,
                             Candidates candidates) const override;
  std::optional<ReferencePart> part(const Sizes& sizes, const BufferWindow& window) const override;
  std::shared_ptr<const tensor::Program> program(const Sizes& sizes) const override;
  std::set<int64_t> numbers() const override;
  bool has_fp8() const override;

 private:
  std::shared_ptr<const Outline> outline_at(const Sizes& sizes) const;
  std::shared_ptr<const Reference> parsed(const Trace& trace) const;
  /// Null if there is no trace.
  std::shared_ptr<const Reference> traced_at(const Sizes& sizes) const;
  /// The call's own program, and the call of that.
  std::pair<std::shared_ptr<const Reference>, OpCall> posed(const OpCall& call) const;

  Harness& harness_;
  std::shared_ptr<const ListedDomain> domain_;
  Sizes typical_;
  mutable Memo<Sizes, std::shared_ptr<const Outline>> outlines_{1024};
  mutable Memo<std::string, std::shared_ptr<const Reference>> programs_{64};
  CostModel costs_;
};

}  // namespace assay::python
