#include "properties/trial.h"

#include "core/base/error.h"

namespace assay {
namespace {

std::variant<Plan, Finding> prepare(const Subject& subject, const Case& test) {
  try {
    if (auto problem = subject.find_inconsistency(test))
      return Finding{FindingKind::metadata, *problem};
    return plan_case(subject, test);
  } catch (const Error& error) {
    return finding_from(error);
  }
}

}  // namespace

std::vector<Outcome> run_trial(const Subject& subject, const Case& test, const Backends& backends) {
  const std::variant<Plan, Finding> plan = prepare(subject, test);
  if (const auto* finding = std::get_if<Finding>(&plan)) return {Outcome::failed(*finding)};
  const OpCall call = make_call(subject.op(), subject.dtype(), test);

  std::vector<Outcome> outcomes;
  std::vector<std::vector<HostTensor>> results;
  std::vector<size_t> owners;
  for (Backend* backend : backends) {
    Outcome& outcome = outcomes.emplace_back();
    try {
      Execution execution = backend->execute(std::get<Plan>(plan), call.buffers);
      if (execution.finding) {
        outcome = Outcome::failed(std::move(*execution.finding));
        break;
      }
      results.push_back(std::move(execution.results));
      owners.push_back(outcomes.size() - 1);
    } catch (const Unavailable& error) {
      outcome.obstacle = error.what();
    }
  }
  if (results.empty()) return outcomes;
  std::vector<Outcome> judged = subject.judge(test, call, results);
  for (size_t i = 0; i < judged.size(); ++i) outcomes[owners[i]] = std::move(judged[i]);
  return outcomes;
}

}  // namespace assay
