#include "oracle/judge/judge.h"

#include <mutex>

#include <fmt/ranges.h>
#include "oracle/judge/error_pattern.h"
#include "oracle/judge/noise.h"
#include "oracle/judge/offenders.h"
#include "oracle/judge/sharpness.h"

namespace assay {
namespace {

using oracle::Offenders;
using oracle::Sharpness;

/// How one candidate fared under one rule for NaN.
struct Judgement {
  Outcome outcome = Outcome::of_nothing();
  int64_t offenders = 0;
};

Outcome outcome_of(const BufferDesc& buffer, const Sharpness& sharpness, double budget_used) {
  const int64_t specified = element_count(buffer.shape) - sharpness.unspecified;
  if (2 * sharpness.vacuous > specified) return {.undecided_results = {buffer.name}};
  return {.verdict = Verdict::pass,
          .is_empty = specified == 0,
          .evidence = {.resolution = sharpness.resolution(),
                       .typical_resolution = sharpness.typical_resolution(),
                       .budget_used = budget_used}};
}

/// Judges candidates that have the same bounds.
class Judge {
 public:
  Judge(const Problem& problem, std::span<const Candidate> candidates, Results outputs,
        const oracle::Sightings& seen)
      : problem_(problem), candidates_(candidates), outputs_(std::move(outputs)) {
    for (size_t output = 0; output < outputs_.size(); ++output) compare(output);
    noise_ = oracle::NoiseTest::if_worthwhile(problem, outputs_, sharpness_, seen);
  }

  Judgement assess(size_t candidate) {
    Judgement judgement;
    for (size_t output = 0; output < outputs_.size(); ++output) {
      const Offenders& found = offenders_[output][candidate];
      judgement.offenders += found.count();
      if (found.count() == 0 || judgement.outcome.finding) continue;
      judgement.outcome = Outcome::failed(
          explained(*found.finding(problem_.results[output].name, *candidates_[candidate][output]),
                    candidate, output));
    }
    if (judgement.outcome.finding) return judgement;
    if (const auto excess =
            noise_ ? noise_->test(candidates_[candidate], candidates_.size()) : std::nullopt)
      return {Outcome::failed(explained(excess->finding, candidate, excess->output)), 1};
    for (size_t output = 0; output < outputs_.size(); ++output) {
      const std::optional<Sharpness> sharper = noise_ ? noise_->sharpness(output) : std::nullopt;
      judgement.outcome.merge(outcome_of(problem_.results[output],
                                         sharper.value_or(sharpness_[output]),
                                         offenders_[output][candidate].budget_used()));
    }
    return judgement;
  }

 private:
  void compare(size_t output) {
    const BufferDesc& buffer = problem_.results[output];
    const oracle::Expectation expectation{
        buffer.role == BufferRole::output,
        outputs_[output].traits.has_signed_zeros && !problem_.promises.contract.allows_rewrites()};
    std::vector<Offenders>& all = offenders_.emplace_back(candidates_.size());
    std::mutex mutex;
    sharpness_.push_back(oracle::survey(
        outputs_[output], buffer.shape, buffer.dtype, [&](int64_t first, const Tile& tile) {
          for (size_t i = 0; i < candidates_.size(); ++i) {
            const Offenders found(*candidates_[i][output], expectation, first, tile);
            const std::scoped_lock lock(mutex);
            all[i].merge(found);
          }
        }));
  }

  Finding explained(Finding finding, size_t candidate, size_t output) const {
    if (finding.kind == FindingKind::mismatch) {
      finding.remarks = oracle::describe_errors(problem_.results[output].name, outputs_[output],
                                                *candidates_[candidate][output]);
    }
    return finding;
  }

  const Problem& problem_;
  std::span<const Candidate> candidates_;
  Results outputs_;
  /// For each output, and then each candidate.
  std::vector<std::vector<Offenders>> offenders_;
  std::vector<Sharpness> sharpness_;
  std::unique_ptr<oracle::NoiseTest> noise_;
};

/// Where no output shows how a tie was broken, bounds span all the ways. This holds a candidate
/// within those to some one way, if there are few enough to try.
class TieSearch {
 public:
  TieSearch(const Problem& problem, const Formula& formula, const Candidate& candidate)
      : problem_(problem), formula_(formula), candidate_(candidate) {}

  /// `judgement` is for these answers, and `seen` what its evaluation came across.
  Judgement refine(Judgement judgement, const Formula::Answers& answers,
                   const oracle::Sightings& seen) {
    if (judgement.outcome.finding) return judgement;
    std::optional<Judgement> nearest;
    for (const Formula::Answers& next : formula_.continuations(answers, seen)) {
      if (++tried_ > 2 * oracle::kMostAnswersTried) return judgement;
      const auto own_seen = std::make_shared<oracle::Sightings>();
      Judge own_judge(problem_, {&candidate_, 1}, formula_.evaluate({}, own_seen, next), *own_seen);
      Judgement own = refine(own_judge.assess(0), next, *own_seen);
      if (!own.outcome.finding) return own;
      if (!nearest || own.offenders < nearest->offenders) nearest = std::move(own);
    }
    return nearest.value_or(judgement);
  }

 private:
  const Problem& problem_;
  const Formula& formula_;
  const Candidate& candidate_;
  size_t tried_ = 0;
};

/// Also gives whether the rule for NaN mattered.
std::pair<std::vector<Judgement>, bool> judge_all(const Problem& problem,
                                                  std::span<const Candidate> candidates) {
  const Formula formula = problem.formula();
  const auto seen = std::make_shared<oracle::Sightings>();
  std::vector<Judgement> judgements;
  // What follows a ranking depends on the answer that each candidate gave.
  const size_t together = formula.answers_in(candidates.front()).empty() ? candidates.size() : 1;
  for (size_t first = 0; first < candidates.size(); first += together) {
    const Formula::Answers answers = formula.answers_in(candidates[first]);
    Judge own_judge(problem, candidates.subspan(first, together),
                    formula.evaluate({}, seen, answers), *seen);
    for (size_t i = 0; i < together; ++i) {
      judgements.push_back(TieSearch(problem, formula, candidates[first + i])
                               .refine(own_judge.assess(i), answers, *seen));
    }
  }
  return {std::move(judgements), seen->has_nan_choice};
}

void check_candidate(const Problem& problem, const Candidate& candidate) {
  for (size_t i = 0; const BufferDesc& buffer : problem.results) {
    if (i >= candidate.size() || candidate[i]->dtype() != buffer.dtype ||
        candidate[i]->shape() != buffer.shape)
      throw InputError("{} must be {}{}", buffer.name, name_of(buffer.dtype), buffer.shape);
    ++i;
  }
}

}  // namespace

Results Problem::inputs_of(const tensor::Program& program, const OpCall& call) {
  Results inputs;
  for (size_t i = 0; const tensor::ValueId parameter : program.parameters()) {
    const std::string& name = program.parameter_name(i++);
    if (const auto scalar = call.scalars.find(name); scalar != call.scalars.end()) {
      inputs.push_back(BoundsTensor::uniform(1, Bounds::exactly(scalar->second)));
      inputs.back().traits = {true, true};
      continue;
    }
    const HostTensor& input = call.buffer(name);
    if (const Shape shape = program.type_of(parameter).shape(); input.shape() != shape)
      throw InputError("{} must have shape {}", name, shape);
    inputs.push_back(BoundsTensor::of(input));
  }
  return inputs;
}

std::vector<BufferDesc> Problem::declared_results(const tensor::Program& program) {
  std::vector<BufferDesc> buffers;
  for (const tensor::ValueId output : program.outputs()) {
    const tensor::Type& type = program.type_of(output);
    buffers.push_back(
        {tensor::output_name(buffers.size()), type.dtype(), type.shape(), BufferRole::output});
  }
  return buffers;
}

Formula Problem::formula_of(const tensor::Program& equivalent) const {
  std::vector<DType> dtypes;
  for (const BufferDesc& buffer : results) dtypes.push_back(buffer.dtype);
  return {equivalent, inputs, std::move(dtypes), promises};
}

std::vector<HostTensor> Problem::true_results() const {
  std::vector<HostTensor> all;
  for (const BoundsTensor& bounds : formula().evaluate()) {
    const BufferDesc& buffer = results[all.size()];
    all.push_back(bounds.true_values(buffer.dtype, buffer.shape));
  }
  return all;
}

std::vector<Outcome> judge(const Problem& problem, std::span<const Candidate> candidates) {
  if (candidates.empty()) return {};
  for (const Candidate& candidate : candidates) check_candidate(problem, candidate);
  auto [judgements, has_nan_choice] = judge_all(problem, candidates);
  if (has_nan_choice && problem.promises.contract.nan == NanRule::either) {
    // Those judgements took NaN to be ignored.
    Problem propagating = problem;
    propagating.promises.contract.nan = NanRule::propagate;
    for (size_t i = 0; Judgement & other : judge_all(propagating, candidates).first) {
      Judgement& own = judgements[i++];
      own.outcome.evidence.ignores_nan = own.offenders == 0 && other.offenders > 0;
      other.outcome.evidence.propagates_nan = other.offenders == 0 && own.offenders > 0;
      if (other.offenders < own.offenders) own = std::move(other);
    }
  }
  std::vector<Outcome> outcomes;
  for (Judgement& judgement : judgements) outcomes.push_back(std::move(judgement.outcome));
  return outcomes;
}

int64_t count_vacuous(const BoundsTensor& bounds, const tensor::Type& type) {
  return oracle::survey(bounds, type.shape(), type.dtype(), [](int64_t, const Tile&) {}).vacuous;
}

}  // namespace assay
