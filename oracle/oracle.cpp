#include "oracle/oracle.h"

#include "oracle/evaluate.h"
#include "oracle/judge/judge.h"

namespace assay {
namespace {

/// Gives what `use` makes of the call's problem.
auto with_problem(const OpCall& call, const Contract& contract, const auto& use) {
  const OpSignature& op = *call.op;
  op.check(call.sizes);
  op.check(call.scalars);
  const std::shared_ptr<const tensor::Program> program = oracle::definition_of(op, call.sizes);
  const BufferDesc result{op.result().name, call.result_dtype(), call.result_shape(),
                          op.result().role};
  if (program->type_of(program->outputs().front()).shape() != result.shape) {
    throw InputError("the output of {} does not follow its sizes at {}", op.name,
                     format_sizes(op.sizes, call.sizes));
  }
  return use(Problem{*program,
                     Problem::inputs_of(*program, call),
                     {result},
                     {.contract = contract},
                     call.has_random_values});
}

}  // namespace

BoundsTensor allowed_results(const OpCall& call, const Contract& contract) {
  return with_problem(call, contract,
                      [](const Problem& problem) { return problem.formula().evaluate().front(); });
}

HostTensor true_result(const OpCall& call, const Contract& contract) {
  return with_problem(call, contract, [](const Problem& problem) {
    return std::move(problem.true_results().front());
  });
}

std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                           const std::vector<const HostTensor*>& results) {
  std::vector<Candidate> candidates;
  for (const HostTensor* result : results) candidates.push_back({result});
  return with_problem(call, contract,
                      [&](const Problem& problem) { return judge(problem, candidates); });
}

}  // namespace assay
