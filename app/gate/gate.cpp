#include "app/gate/gate.h"

#include <fmt/ranges.h>

#include "app/findings.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "properties/gate/diagnosis.h"
#include "properties/gate/other_contract.h"
#include "properties/gate/special_cases.h"

namespace assay {
namespace {

using std::chrono::seconds;

/// A large case leaves time for only a few others either way.
seconds diagnosis_limit(const Failure& failure) {
  return seconds(failure.original.is_sampled ? 2 : 4);
}

}  // namespace

Gate::Gate(std::shared_ptr<const Subject> subject, const GateSetup& setup, Report& report)
    : subject_(std::move(subject)),
      setup_(setup),
      report_(report),
      backends_(setup.backends.for_subject(*subject_)),
      check_(report.checks.emplace_back(setup.backends.start_record(*subject_))),
      record_(report.gates.emplace_back(
          GateRecord{subject_->target(),
                     fmt::format("{}, {}", subject_->op().name, name_of(subject_->dtype()))})) {
  sampling_ = {.seed = setup.options.seed, .pins = setup.pins};
  sampling_.max_elements = setup.options.max_elements.value_or(sampling_.max_elements);
  for (DeviceBackend* device : setup.backends.devices()) {
    if (std::ranges::count(backends_, device) > 0) devices_.push_back(device);
  }
}

void Gate::run() {
  const std::vector<Case> corners = corner_cases(*subject_, sampling_);
  if (corners.empty())
    throw InputError("{} does not take the sizes and knobs given", subject_->target());
  if (!check_metadata(corners.front()) || !check_limits(corners) || !check_in_simulator() ||
      !check_cases() || !check_shapes() || !check_repeats() || !check_large() || !time())
    return;
  if (evidence_.stalls > 0) {
    record_.unchecked.push_back(fmt::format(
        "why {} ran out of time once and not again: a busy machine, or a very rare hang",
        count_of(evidence_.stalls, "case")));
  }
  if (std::isfinite(evidence_.resolution)) record_.resolution = evidence_.resolution;
  std::ranges::copy(left_unchecked(*subject_, setup_.pins, backends_, reach_),
                    std::inserter(record_.unchecked, record_.unchecked.begin()));
}

// Ahead of a GPU it has a step of its own, or it would hold the GPU to its pace.
bool Gate::check_in_simulator() {
  if (!subject_->is_outside() || backends_.size() < 2) return true;
  begin("sim");
  const Backends simulator{backends_.front()};
  const CheckResult result = run_generated(simulator);
  if (result.failure) return false;
  if (!result.obstacle.empty()) report_.add_obstacle(result.obstacle);
  if (!reach_.is_simulated) return skip(result.obstacle + result.shortfall);
  return end(Verdict::pass, summarize(result.tallies, simulator));
}

CheckResult Gate::run_generated(const Backends& backends) {
  const Options& options = setup_.options;
  const bool is_outside = subject_->is_outside();
  const bool has_simulator = is_simulator(*backends.front());
  CheckOptions settings =
      check_options(is_outside ? 2000 : 500, seconds(is_outside && has_simulator ? 7 : 30));
  if (!setup_.pins.inputs.empty()) settings.cases = 5 * kCasesPerBatch;
  if (options.cases || options.time) {
    settings.cases = options.cases.value_or(std::numeric_limits<int64_t>::max());
    settings.time_limit = options.time;
  }
  CheckResult result = run(sources_of({subject_}).front(), backends, settings);
  if (has_simulator) reach_.is_simulated = result.tallies.front().has_passed();
  if (reach_.is_simulated && !result.failure && !result.shortfall.empty())
    record_.unchecked.push_back("on sim, some cases in which " + result.shortfall);
  return result;
}

bool Gate::check_cases() {
  begin("cases");
  if (backends_.empty()) {
    report_.add_obstacle(setup_.backends.why_none_runs(*subject_));
    return end(Verdict::undecided, "no back end here can run it");
  }
  const Backends backends = subject_->is_outside() ? hardware() : backends_;
  const CheckResult result = run_generated(backends);
  if (result.failure) return false;
  for (int64_t index = 0; index < result.tallies.front().total(); index += kCasesPerBatch) {
    const std::optional<Case> test = generate_case(*subject_, sampling_, index);
    if (!test) continue;
    ++reach_.cases;
    reach_.settings.insert(test->knobs);
    reach_.sizes.insert(test->sizes);
  }
  if (!result.obstacle.empty()) report_.add_obstacle(result.obstacle);
  const bool has_results = result.tallies.front().empty < result.tallies.front().total();
  if (result.tallies.front().total() == 0 && !generate_case(*subject_, sampling_, 0)) {
    report_.add_obstacle(record_.target +
                         ": no case can be made at the sizes and knobs given, or only one that "
                         "leaves most of its schedule idle");
  } else if (!has_results) {
    report_.add_obstacle(record_.target + ": no case had a result to judge");
  }
  const bool is_decided =
      has_results && result.obstacle.empty() && check_.verdict() == Verdict::pass;
  return end(is_decided ? Verdict::pass : Verdict::undecided, summarize(result.tallies, backends));
}

bool Gate::check_repeats() {
  begin("repeats");
  const std::vector<Case> cases =
      devices_.empty() ? std::vector<Case>{} : stress_cases(*subject_, sampling_);
  if (!cases.empty() &&
      run(listed_cases(subject_, cases), hardware(), check_options(std::ssize(cases), seconds(5)))
          .failure)
    return false;
  if (evidence_.repeated == 0) return skip("no case could be run twice on hardware");
  record_.is_repeatable = evidence_.unrepeatable == 0;
  if (*record_.is_repeatable)
    return end(Verdict::pass, fmt::format("bit-identical in all {}, of up to {} runs each",
                                          count_of(evidence_.repeated, "case"), kRunsToShowRaces));
  return end(Verdict::pass,
             fmt::format("NOT bit-identical in {} of {}, though every result judged was right",
                         evidence_.unrepeatable, count_of(evidence_.repeated, "case")));
}

CheckResult Gate::run(const std::shared_ptr<const CaseSource>& source, const Backends& backends,
                      const CheckOptions& settings) {
  CheckResult result = check({source}, backends, settings).front();
  take_in(result, backends);
  return result;
}

void Gate::take_in(const CheckResult& result, const Backends& backends) {
  for (size_t i = 0; i < backends.size(); ++i) {
    check_.tallies[setup_.backends.column_of(*backends[i])] += result.tallies[i];
    evidence_ += result.evidence[i];
  }
  if (result.failure) {
    const Reproducer reproduce(*result.failure, backends);
    fail(
        *result.failure,
        [&](const Case& test) {
          const Outcome outcome = reproduce.outcome({subject_, test}, true);
          // What one sample showed and another does not is a lead, though no pass.
          const bool is_clean_sample =
              result.failure->original.is_sampled && !outcome.finding && !outcome.shortfall.empty();
          return is_clean_sample ? Verdict::pass : outcome.verdict;
        },
        backends);
    if (const auto line = find_allowing_contract(*result.failure, reproduce))
      report_.findings.back().details.push_back(
          fmt::format("this result is within what {} allows", *line));
  }
}

bool Gate::fail(const Failure& failure, const std::function<Verdict(const Case&)>& verdict_of,
                const Backends& ran_on) {
  setup_.progress.show(record_.target + ": finding what the failing cases share");
  const std::string id = ran_on.empty() ? "" : FaultIds().of(failure, ran_on);
  add_finding(report_, describe_failure(failure, record_.target, setup_.options.out, id),
              setup_.options.out);
  const Diagnosis diagnosis = diagnose(*subject_, sampling_, failure.original, failure.shrunk,
                                       verdict_of, diagnosis_limit(failure));
  report_.findings.back().details.push_back(to_string(diagnosis));
  const std::string when =
      diagnosis.conditions.empty()
          ? ""
          : fmt::format(", only when {}", fmt::join(diagnosis.conditions, " and "));
  return end(Verdict::fail,
             fmt::format("{} on {}{}", name_of(failure.finding.kind), failure.backend, when));
}

CheckOptions Gate::check_options(int64_t cases, std::optional<seconds> time_limit) const {
  return {.sampling = sampling_,
          .cases = cases,
          .time_limit = time_limit,
          .shrink_limit = kShrinkLimitInWorker,
          .starts_alone = subject_->is_outside() && !devices_.empty(),
          .on_progress = [this](int64_t done) {
            setup_.progress.show(fmt::format("{}: {}, {} done", record_.target, step_, done));
          }};
}

std::string Gate::summarize(const std::vector<Tally>& tallies, const Backends& backends) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < tallies.size(); ++i) {
    parts.push_back(fmt::format("{} passed on {}", tallies[i].passed, backends[i]->name()));
    if (tallies[i].undecided > 0)
      parts.back() += fmt::format(" ({} undecided)", tallies[i].undecided);
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

void Gate::begin(const char* step) {
  step_ = step;
  setup_.progress.show(fmt::format("{}: {}", record_.target, step));
}

bool Gate::end(Verdict verdict, std::string detail) {
  record_.steps.push_back({step_, verdict, std::move(detail)});
  return verdict == Verdict::pass;
}

bool Gate::skip(std::string reason) {
  end(Verdict::undecided, std::move(reason));
  return true;
}

}  // namespace assay
