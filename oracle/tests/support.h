#pragma once

#include "core/tensor/tests/support.h"
#include "oracle/judge/judge.h"

namespace assay {

using Values = std::vector<double>;

/// A program on given inputs, against which results can be tried. A call's target is the name of
/// its op. With a `stored` dtype, every f32 tensor lies in memory as that.
class Example {
 public:
  Example(const std::string& statements, const std::vector<Values>& inputs, Contract contract = {},
          DType stored = DType::f32)
      : program_(tensor::program_of(statements)), contract_(contract), stored_(stored) {
    for (const tensor::ValueId parameter : program_.parameters())
      inputs_.push_back(tensor_for(parameter, inputs.at(inputs_.size())));
  }

  Outcome judge(const std::vector<Values>& outputs, bool has_random_values = false) const {
    std::vector<HostTensor> results;
    for (const tensor::ValueId output : program_.outputs())
      results.push_back(tensor_for(output, outputs.at(results.size())));
    return judge_tensors(results, has_random_values);
  }
  Outcome judge_tensors(const std::vector<HostTensor>& results,
                        bool has_random_values = false) const {
    Candidate candidate;
    for (const HostTensor& result : results) candidate.push_back(&result);
    return assay::judge(problem(has_random_values), {&candidate, 1}).front();
  }
  bool passes(const std::vector<Values>& outputs) const {
    return judge(outputs).verdict == Verdict::pass;
  }
  bool fails(const std::vector<Values>& outputs) const {
    return judge(outputs).verdict == Verdict::fail;
  }
  Values truth(size_t output = 0) const {
    return problem(false).true_results().at(output).values();
  }

 private:
  DType stored(DType declared) const { return declared == DType::f32 ? stored_ : declared; }

  HostTensor tensor_for(tensor::ValueId value, const Values& values) const {
    return {stored(program_.type_of(value).dtype()), program_.type_of(value).shape(), values};
  }

  Problem problem(bool has_random_values) const {
    const auto by_name = [](const tensor::CustomCall& call) -> const OpSignature& {
      return op_named(call.target);
    };
    Problem made{program_,
                 {},
                 Problem::declared_results(program_),
                 {.signatures = by_name, .contract = contract_},
                 has_random_values};
    for (const HostTensor& input : inputs_) made.inputs.push_back(BoundsTensor::of(input));
    for (BufferDesc& result : made.results) result.dtype = stored(result.dtype);
    return made;
  }

  tensor::Program program_;
  Contract contract_;
  DType stored_;
  std::vector<HostTensor> inputs_;
};

/// What assay's own kernels are held to, with one thing changed.
inline Contract strict_but(Accuracy accuracy, std::optional<int64_t> sum_depth = {}) {
  Contract contract = Contract::strict();
  contract.accuracy = accuracy;
  contract.sum_depth = sum_depth;
  return contract;
}

}  // namespace assay
