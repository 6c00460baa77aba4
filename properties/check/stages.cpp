// The order of the stages, and those of them that every check has.

#include "properties/check/stages.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/util/parallel.h"
#include "oracle/judge/error_pattern.h"
#include "properties/check/diagnosis.h"
#include "properties/subjects/promises.h"

namespace assay {
namespace {

/// The steps of a subject's smallest case, which is large where a program's extents are written
/// out.
double least_steps(const Subject& subject, const Pins& pins) {
  // Running a case takes several times as long as judging it.
  constexpr double kStepsPerOracleStep = 8;
  Sizes smallest = pins.sizes_for(subject.op());
  for (const SizeSpec& size : subject.op().sizes) smallest.emplace(size.name, 1);
  if (!subject.reference().allows(smallest)) return 0;
  return kStepsPerOracleStep * subject.reference().oracle_steps(smallest);
}

}  // namespace

Stages::Stages(std::shared_ptr<const CaseSource> source, const Devices& devices,
               const CheckOptions& options)
    : source_(std::move(source)),
      subject_(source_->subject()),
      devices_(devices),
      options_(options),
      case_options_{options.sampling, options.counts_traits, options.needs_edges, options.is_known},
      able_(able_devices(*source_, devices)),
      result_(devices.size()) {
  std::ranges::copy_if(able_, std::back_inserter(hardware_),
                       [&](size_t i) { return !devices[i]->is_simulated(); });
  result_.gate.target = source_->target();
  if (!subject_) return;
  result_.gate.summary = fmt::format("{}, {}", subject_->op().name, name_of(subject_->dtype()));
  if (subject_->usage().only_on && !able_.empty()) result_.deciding_device = able_.back();
}

std::optional<Assignment> Stages::begin() {
  std::vector<size_t> devices = able_;
  if (!check_regressions()) return std::nullopt;
  const bool rehearses = subject_ && subject_->usage().can_be_rehearsed;
  if (options_.validates && rehearses) {
    const std::vector<Case> corners = corner_cases(*subject_, options_.sampling);
    if (corners.empty())
      throw InputError("{} does not take the sizes and knobs given", subject_->target());
    if (!check_metadata(corners.front()) || !check_limits(corners)) return std::nullopt;
    // Ahead of a GPU the simulator has a step of its own, or it would hold the GPU to its pace.
    if (subject_->usage().only_on && able_.size() > hardware_.size() && !hardware_.empty()) {
      if (!check_in_simulator()) return std::nullopt;
      devices = hardware_;
    }
  } else if (rehearses && subject_->domain().is_stated() && options_.default_steps &&
             !options_.most_elements && !check_limits(corner_cases(*subject_, options_.sampling))) {
    return std::nullopt;
  }
  start("cases");
  if (devices.empty()) {
    end(Verdict::undecided, "no back end here can run it");
    return std::nullopt;
  }
  drawn_on_ = devices;
  return generated_cases(std::move(devices));
}

Assignment Stages::generated_cases(std::vector<size_t> devices) const {
  Assignment assignment{source_, std::move(devices), options_.cases};
  if (!options_.default_steps) return assignment;
  assignment.most_steps = *options_.default_steps;
  if (subject_) {
    const double affordable =
        assignment.most_steps / (1 + least_steps(*subject_, options_.sampling.pins));
    if (affordable < static_cast<double>(assignment.cases))
      assignment.cases = std::max<int64_t>(static_cast<int64_t>(affordable), 1);
  }
  return assignment;
}

bool Stages::check_regressions() {
  if (options_.regressions.empty()) return true;
  start("saved");
  const CaseResults results = run_listed(options_.regressions, able_);
  if (!results.failure) return end(Verdict::pass, "what failed before does not now");
  // It is shrunk already, and whoever is mending the fault wants a quick answer.
  result_.add(results);
  result_.failure->case_index = -1;
  return end(Verdict::fail, std::string(name_of(results.failure->finding.kind)));
}

bool Stages::check_in_simulator() {
  start("sim");
  const std::vector<size_t> simulator{able_.front()};
  if (!take_in(run_assignments({generated_cases(simulator)}, devices_, case_options_,
                               pacing(options_.time_limit))
                   .front()))
    return false;
  const std::string shortfall = std::exchange(result_.shortfall, "");
  result_.is_unsupported = false;
  if (!result_.tallies[able_.front()].has_passed()) return skip(result_.obstacle + shortfall);
  if (!shortfall.empty())
    result_.gate.unchecked.push_back("on sim, some cases in which " + shortfall);
  return end(Verdict::pass, summarize(result_, simulator));
}

bool Stages::take_in(CaseResults results) {
  const bool is_costly = options_.validates || (subject_ && subject_->usage().needs_isolation);
  const auto shrink = [&](std::optional<Failure>& failure) {
    if (!failure || !options_.shrinks) return;
    shrink_failure(*source_, *failure, options_.sampling.pins,
                   is_costly ? std::optional(options_.shrink_limit) : std::nullopt,
                   options_.is_known);
  };
  if (results.failure && options_.on_finding) options_.on_finding(results.failure->finding);
  if (!result_.known_failure) shrink(results.known_failure);
  shrink(results.failure);
  result_.add(std::move(results));
  if (!result_.failure) return true;
  if (options_.validates) explain(*result_.failure);
  if (subject_ && options_.shrinks) name_looser_contract(*result_.failure);
  return false;
}

void Stages::explain(Failure& failure) {
  const auto verdict_of = [&](const Case& test) {
    const Outcome outcome = failure.reproduce({subject_, test}, true);
    // A sample that cannot be judged has still not shown a fault that another sample did.
    const bool is_clean_sample =
        failure.original.is_sampled && !outcome.finding && outcome.is_sample;
    return is_clean_sample ? Verdict::pass : outcome.verdict;
  };
  if (options_.on_progress) options_.on_progress("finding what the failing cases share", 0);
  const Diagnosis diagnosis =
      diagnose(*subject_, options_.sampling, failure.original, failure.shrunk, verdict_of);
  failure.leads.push_back(to_string(diagnosis));
  end(Verdict::fail, fmt::format("{} on {}{}{}", name_of(failure.finding.kind), failure.backend,
                                 diagnosis.conditions.empty() ? "" : ", only when ",
                                 fmt::join(diagnosis.conditions, " and ")));
}

void Stages::name_looser_contract(Failure& failure) const {
  if (!subject_->contract(failure.shrunk).allows_rewrites() ||
      failure.finding.kind != FindingKind::mismatch || failure.is_intermittent)
    return;
  // A looser contract would hide a wrong constant, but it would not explain it.
  for (const std::string& remark : failure.finding.remarks) {
    if (remark.starts_with(oracle::kLooksLikeAScale)) return;
  }
  // Each contract costs a run, which is too dear for a hint if the case has stayed large.
  constexpr int64_t kMostElements = int64_t{1} << 22;
  if (subject_->largest_buffer(failure.shrunk.sizes) > kMostElements) return;
  const auto verdict_of = [&](const Case& test, size_t which) {
    const Contract looser = looser_contracts(subject_->contract(test))[which].second;
    return failure.reproduce({subject_, test}, true, looser).verdict;
  };
  const auto looser = looser_contracts(subject_->contract(failure.shrunk));
  for (size_t i = 0; i < looser.size(); ++i) {
    // A long sum in a half may be allowed almost anything, so only the small case has to be
    // decided.
    if (verdict_of(failure.shrunk, i) != Verdict::pass ||
        verdict_of(failure.original, i) == Verdict::fail)
      continue;
    failure.leads.push_back(fmt::format("this result is within what {} allows", looser[i].first));
    return;
  }
}

CheckResult Stages::finish() && {
  const bool has_run = !drawn_on_.empty() && !result_.failure;
  if (has_run && check_edges() && check_precision() && check_knob_values() && end_cases() &&
      options_.validates && check_shapes() && check_repeats())
    check_large();

  std::vector<std::string> names;
  for (const Device* device : devices_) names.emplace_back(device->name());
  if (edges_ && !result_.failure)
    name_gaps(*subject_, options_.sampling, *edges_, reach(), obstacles_at_ends_, result_);
  decide(*source_, names, result_);
  if (has_run && subject_ && !result_.failure) describe_coverage();
  return std::move(result_);
}

bool Stages::is_within_cap(const Sizes& sizes) const {
  return subject_->largest_buffer(sizes) <= options_.most_elements.value_or(INT64_MAX);
}

bool Stages::check_edges() {
  // The steps for the edges that are not ends, and again for the probes. The least work comes
  // first.
  constexpr double kMostSteps = 0x1p25;
  if (!subject_ || !(options_.needs_edges || subject_->domain().is_stated()) ||
      !result_.tallies[able_.back()].has_passed() || !result_.obstacle.empty())
    return true;
  edges_ = edges_of(*subject_, options_.sampling);
  if (!options_.default_steps) return true;

  std::vector<Edge> ends;
  std::vector<Case> at_ends;
  std::vector<Case> others;
  std::vector<Case> probes;
  for (const Edge& edge : edges_->all) {
    if (!is_within_cap(edge.sizes)) continue;
    std::ranges::move(probes_at(*subject_, options_.sampling, edge), std::back_inserter(probes));
    if (reach().size_values.contains({edge.size, edge.value()})) continue;
    (edge.is_end ? at_ends : others).push_back(case_at(*subject_, options_.sampling, edge));
    if (edge.is_end) ends.push_back(edge);
  }
  for (std::vector<Case>* cases : {&others, &probes}) {
    std::ranges::stable_sort(*cases, {},
                             [&](const Case& test) { return run_steps(*subject_, test); });
    if (!take_in(run_listed(*cases, able_, kMostSteps))) return false;
  }
  // Each end has an assignment of its own, to tell why it did not run.
  std::vector<Assignment> assignments;
  for (Case& test : at_ends)
    assignments.push_back({.source = listed_cases(subject_, {std::move(test)}),
                           .devices = able_,
                           .cases = 1,
                           .batch_size = 1});
  for (size_t i = 0;
       CaseResults & results : run_assignments(assignments, devices_, case_options_, pacing())) {
    const Edge& edge = ends[i++];
    if (subject_->domain().is_stated())
      obstacles_at_ends_[{edge.size, edge.value()}] = std::exchange(results.shortfall, "");
    if (!take_in(std::move(results))) return false;
  }
  return true;
}

bool Stages::check_precision() {
  if (!edges_ || !options_.default_steps) return true;
  const auto wanted = [&](std::vector<Case> cases) {
    // A contract with no rewrites has radii that are sharp at any length.
    std::erase_if(cases, [&](const Case& test) {
      return !is_within_cap(test.sizes) || !subject_->contract(test).allows_rewrites();
    });
    return cases;
  };
  if (!take_in(run_listed(wanted(precision_cases(*subject_, options_.sampling)), able_, 0x1p27)))
    return false;

  const std::vector<Case> sweeps = wanted(sweep_cases(*subject_, options_.sampling));
  const bool is_launcher = subject_->usage().has_own_launches;
  return take_in(run_listed(sweeps, is_launcher && !hardware_.empty() ? hardware_ : able_, 0x1p30));
}

bool Stages::check_knob_values() {
  // Each may cost a compile.
  constexpr int kMostValues = 48;
  const int64_t cases_each = std::min(kCasesPerBatch / 2, options_.cases);
  if (!edges_ || !options_.default_steps) return true;
  std::vector<Case> cases;
  Reach expected = reach();
  for (int added = 0;
       const auto& value : missed_knob_values(*subject_, options_.sampling, reach())) {
    if (expected.knob_values.contains(value) || ++added > kMostValues) continue;
    Sampling pinned = options_.sampling;
    pinned.pins.knobs.insert(value);
    for (int64_t i = 0; i < cases_each; ++i) {
      std::optional<Case> test = generate_case(*subject_, pinned, added * kCasesPerBatch + i);
      if (!test) break;
      expected.knob_values.insert(test->knobs.begin(), test->knobs.end());
      cases.push_back(std::move(*test));
    }
  }
  return take_in(run_listed(cases, able_, *options_.default_steps));
}

bool Stages::end_cases() {
  if (!options_.validates) return true;
  const Tally& tally = result_.tallies[drawn_on_.front()];
  if (result_.cases == 0 && !generate_case(*subject_, options_.sampling, 0)) {
    result_.doubts.push_back(source_->target() +
                             ": no case can be made at the sizes and knobs given, or only one that "
                             "leaves most of its schedule idle");
  } else if (tally.empty == tally.total()) {
    result_.doubts.push_back(source_->target() + ": no case had a result to judge");
  }
  const auto is_decided = [&](size_t device) {
    return result_.tallies[device].has_passed() && !find_lost_majority(result_.reach[device]);
  };
  const bool has_passed = result_.doubts.empty() && result_.obstacle.empty() &&
                          std::ranges::all_of(drawn_on_, is_decided);
  const auto is_missed = [&](const auto& end) { return !reach().size_values.contains(end.first); };
  // A later step may yet find a fault in a kernel whose ends did not all run.
  end(has_passed && std::ranges::none_of(obstacles_at_ends_, is_missed) ? Verdict::pass
                                                                        : Verdict::undecided,
      summarize(result_, drawn_on_));
  return has_passed;
}

CaseResults Stages::run_listed(const std::vector<Case>& cases, const std::vector<size_t>& devices,
                               double most_steps,
                               std::optional<std::chrono::duration<double>> time_limit) const {
  const Assignment assignment{
      listed_cases(subject_, cases), devices, std::ssize(cases), most_steps, 1, 4};
  return run_assignments({assignment}, devices_, case_options_, pacing(time_limit)).front();
}

Pacing Stages::pacing(std::optional<std::chrono::duration<double>> time_limit) const {
  Pacing all{time_limit};
  if (options_.on_progress && options_.validates)
    all.on_progress = [this](int64_t done) { options_.on_progress(step_, done); };
  return all;
}

std::string Stages::summarize(const CaseResults& results,
                              const std::vector<size_t>& devices) const {
  std::vector<std::string> parts;
  for (const size_t device : devices) {
    const Tally& tally = results.tallies[device];
    parts.push_back(fmt::format("{} passed on {}", tally.passed, devices_[device]->name()));
    if (tally.undecided > 0) parts.back() += fmt::format(" ({} undecided)", tally.undecided);
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

void Stages::start(const char* step) {
  step_ = step;
  if (options_.on_progress && options_.validates) options_.on_progress(step, 0);
}

bool Stages::end(Verdict verdict, std::string detail) {
  result_.gate.steps.push_back({step_, verdict, std::move(detail)});
  return verdict == Verdict::pass;
}

bool Stages::skip(std::string reason) {
  end(Verdict::undecided, std::move(reason));
  return true;
}

}  // namespace assay
