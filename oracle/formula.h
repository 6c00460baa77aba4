#pragma once

#include <map>

#include "core/tensor/call_binding.h"
#include "oracle/ops/ops.h"

namespace assay {

using Results = std::vector<BoundsTensor>;

/// What the oracle must be told of the kernels, since it never looks at them.
struct Promises {
  tensor::SignatureFinder signatures;
  /// The longest chain of additions in a value's sum. Where there is none, the contract's holds.
  std::function<std::optional<int64_t>(const tensor::Program&, tensor::ValueId)> sum_depth;
  Contract contract;
};

/// A program on given inputs, made ready for the oracle: its composites are expanded unless a sharp
/// rule serves, and each step's leeway is known.
class Formula {
 public:
  /// For each argsort that an output shows: the indices that a kernel gave.
  using Answers = std::map<tensor::ValueId, oracle::Answer>;

  /// `results` are the dtypes in which the outputs are stored, or none if they go on to further
  /// steps. The program must outlive the formula.
  Formula(const tensor::Program& program, Results inputs, std::vector<DType> results,
          Promises promises);

  /// Each output, before it is stored.
  Results evaluate(
      const oracle::Pass& pass = {},
      const std::shared_ptr<oracle::Sightings>& seen = std::make_shared<oracle::Sightings>(),
      const Answers& answers = {}) const;

  /// Empty if no output is a rearranged argsort.
  Answers answers_in(std::span<const HostTensor* const> results) const;
  /// The answers with each right one added for the first argsort that an evaluation left open.
  std::vector<Answers> continuations(const Answers& answers, const oracle::Sightings& seen) const;

  const tensor::Program& program() const { return expanded_ ? *expanded_ : *given_; }

 private:
  Results results_of(const oracle::Step& step, tensor::ValueId value,
                     const std::vector<Results>& values, const Answers& answers) const;
  BoundsTensor as_output(const oracle::Step& step, size_t index, const BoundsTensor& x) const;

  const tensor::Program* given_;
  std::optional<tensor::Program> expanded_;
  Results inputs_;
  std::vector<DType> results_;
  Promises promises_;
  std::vector<oracle::Leeway> leeways_;
};

/// For an operation, other than a parameter, that could be added to `program`: its value, and then
/// a scan's other carries. `values` holds the same for the operations before it.
Results evaluate_alone(const tensor::Program& program, const tensor::Operation& operation,
                       const std::vector<Results>& values, const Promises& promises);

}  // namespace assay
