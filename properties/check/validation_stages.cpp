// The stages that only validation has.

#include <algorithm>

#include "core/base/util/parallel.h"
#include "core/base/util/text.h"
#include "properties/cases/placement.h"
#include "properties/cases/shrink.h"
#include "properties/check/stages.h"

namespace assay {
namespace {

std::optional<Finding> finding_before_running(const Subject& subject, const Case& test) {
  std::variant<Recording, Finding> rehearsed = rehearse(subject, test);
  Finding* finding = std::get_if<Finding>(&rehearsed);
  return finding ? std::optional(std::move(*finding)) : std::nullopt;
}

}  // namespace

bool Stages::check_metadata(const Case& test) {
  start("metadata");
  Finding finding{FindingKind::metadata};
  try {
    const std::optional<std::string> problem = subject_->find_inconsistency(test);
    const Subject::Audit audit = problem ? Subject::Audit{false, *problem} : subject_->audit(test);
    if (audit.is_sound) return end(Verdict::pass, audit.text);
    finding.message = audit.text;
  } catch (const Error& error) {
    finding = finding_from(error);
  }
  result_.failure = {first_device_name(), finding, subject_, test, -1, test};
  return end(Verdict::fail, std::string(name_of(finding.kind)));
}

std::string Stages::first_device_name() const {
  return std::string(able_.empty() ? home_of(*subject_) : devices_[able_.front()]->name());
}

bool Stages::check_limits(const std::vector<Case>& corners) {
  start("limits");
  // This also compiles the kernel under each setting, on all cores.
  std::vector<std::optional<Finding>> findings(corners.size());
  parallel_ranges(std::ssize(corners), 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      findings[i] = finding_before_running(*subject_, corners[i]);
  });
  const auto found = std::ranges::find_if(findings, &std::optional<Finding>::has_value);
  if (found == findings.end() && subject_->usage().has_own_launches)
    return end(Verdict::pass, "its arguments fit their types at the smallest and largest sizes");
  if (found == findings.end()) {
    return end(Verdict::pass,
               fmt::format("grid, block and shared memory fit an H100 at the smallest and largest "
                           "sizes ({} tried)",
                           corners.size()));
  }
  const int64_t index = found - findings.begin();
  CaseResults results(devices_.size());
  if (!able_.empty()) results.tallies[able_.front()].failed = 1;
  results.failure = {first_device_name(), **found, subject_, corners[index], index, corners[index]};
  return take_in(std::move(results));
}

bool Stages::check_shapes() {
  if (options_.shapes.empty()) return true;
  start("shapes");
  const std::vector<size_t>& devices = hardware_.empty() ? able_ : hardware_;
  int64_t checked = 0;
  for (const ListedShape& shape : options_.shapes) {
    CaseResults results = run_shape(shape);
    const std::string shortfall = std::exchange(results.shortfall, "");
    const bool has_passed =
        std::ranges::all_of(devices, [&](size_t i) { return results.tallies[i].has_passed(); });
    const bool has_run = results.cases > 0;
    if (!take_in(std::move(results))) return false;
    checked += has_passed ? 1 : 0;
    if (has_passed) continue;
    result_.doubts.push_back(
        fmt::format("{}:{}: {} {}{}{}", options_.shapes_file, shape.line,
                    format_sizes(subject_->op().sizes, shape.sizes),
                    has_run ? "had no case decided"
                            : "is outside what the kernel takes, or too large to run or judge",
                    shortfall.empty() ? "" : ", as ", shortfall));
  }
  end(checked == std::ssize(options_.shapes) ? Verdict::pass : Verdict::undecided,
      fmt::format("{} of the {} in {} passed", checked, options_.shapes.size(),
                  options_.shapes_file));
  return true;
}

CaseResults Stages::run_shape(const ListedShape& shape) {
  const std::vector<Case> cases = cases_of_shape(*subject_, options_.sampling, shape);
  if (!hardware_.empty()) return run_each(cases);
  CaseResults results = run_listed(cases, able_);
  // Where blocks depend on each other, a sample of them says nothing of the results.
  if (!results.failure && !results.tallies[able_.front()].has_passed() && !cases.empty() &&
      cases.front().is_sampled && is_judgeable_whole(*subject_, shape.sizes)) {
    Case whole = cases.front();
    whole.is_sampled = false;
    results.add(run_listed({whole}, able_));
  }
  return results;
}

bool Stages::check_repeats() {
  start("repeats");
  if (!hardware_.empty() && !take_in(run_listed(stress_cases(*subject_, options_.sampling),
                                                hardware_, options_.most_stress_steps)))
    return false;
  Evidence evidence;
  for (const Evidence& one : result_.evidence) evidence += one;
  if (evidence.repeated == 0) return skip("no case could be run twice on hardware");
  result_.gate.is_repeatable = evidence.unrepeatable == 0;
  if (evidence.unrepeatable == 0)
    return end(Verdict::pass, fmt::format("bit-identical in all {}, of up to {} runs each",
                                          count_of(evidence.repeated, "case"), kRunsToShowRaces));
  return end(Verdict::pass,
             fmt::format("NOT bit-identical in {} of {}, though every result judged was right",
                         evidence.unrepeatable, count_of(evidence.repeated, "case")));
}

bool Stages::check_large() {
  start("large");
  // The simulator samples the blocks of PTX, and runs all those of the kernel IR.
  if (hardware_.empty() && !subject_->usage().only_on) return skip("they need cpu or cuda");
  std::vector<Case> cases = large_cases(*subject_, options_.sampling);
  std::erase_if(cases, [&](const Case& test) { return !is_within_cap(test.sizes); });
  if (options_.most_elements)
    result_.gate.unchecked.push_back(
        fmt::format("large cases of over {} elements (--max-elements)", *options_.most_elements));
  const auto left_out = static_cast<int64_t>(std::erase_if(cases, [&](const Case& test) {
    return run_steps(*subject_, test) > options_.most_large_steps;
  }));
  if (left_out > 0)
    result_.gate.unchecked.push_back(count_of(left_out, "large case") +
                                     " that would take too long");
  if (cases.empty()) return skip("it has none");

  CaseResults results = hardware_.empty() ? run_large_in_simulator(cases) : run_each(cases);
  const std::vector<size_t>& devices = hardware_.empty() ? able_ : hardware_;
  Evidence evidence;
  for (const Evidence& one : results.evidence) evidence += one;
  const std::string summary =
      fmt::format("{}, of up to {} elements", summarize(results, devices), results.most_elements);
  const bool is_decided =
      std::ranges::any_of(devices, [&](size_t i) { return results.tallies[i].passed > 0; });
  if (!take_in(std::move(results))) return false;
  if (std::isfinite(evidence.resolution)) result_.gate.resolution_when_large = evidence.resolution;
  end(is_decided ? Verdict::pass : Verdict::undecided, summary);
  return true;
}

CaseResults Stages::run_large_in_simulator(const std::vector<Case>& cases) {
  constexpr double kMostSteps = 0x1p25;
  // One case that a launcher has to run whole could leave no steps for those past 32 bits.
  const auto is_huge = [&](const Case& test) {
    return subject_->usage().has_own_launches && subject_->largest_buffer(test.sizes) > INT32_MAX;
  };
  std::vector<Case> huge;
  std::vector<Case> rest;
  std::ranges::partition_copy(cases, std::back_inserter(huge), std::back_inserter(rest), is_huge);
  // From both ends in turn: the smallest can be run whole, and the largest are cheap to sample.
  std::vector<Case> in_turn;
  for (size_t turn = 0; turn < rest.size(); ++turn)
    in_turn.push_back(rest[turn % 2 == 0 ? turn / 2 : rest.size() - 1 - turn / 2]);
  const double steps = options_.time_limit ? HUGE_VAL : kMostSteps;
  CaseResults results = run_listed(huge, able_, 4 * steps, options_.time_limit);
  if (!results.failure) results.add(run_listed(in_turn, able_, steps, options_.time_limit));
  if (const int64_t left = std::ssize(cases) - results.cases; left > 0 && !results.failure)
    result_.gate.unchecked.push_back(fmt::format("{} for which sim had no time (--time gives more)",
                                                 count_of(left, "large case")));
  return results;
}

CaseResults Stages::run_each(const std::vector<Case>& cases) {
  CaseResults all(devices_.size());
  for (const size_t device : hardware_) {
    double best_pace = HUGE_VAL;
    double fewest_steps_stopped = HUGE_VAL;
    for (const Case& test : cases) {
      const double steps = run_steps(*subject_, test);
      if (steps >= fewest_steps_stopped) continue;
      // A run that is bound to outlast its time limit would cost that time, and a new worker.
      const double expected = std::isfinite(best_pace) ? best_pace * steps : 0;
      CaseResults results(devices_.size());
      results.shortfall = fmt::format("a run would take about {:.0f} s", expected);
      if (expected <= subject_->usage().time_limit.value_or(kLongestRun) / 2)
        results = run_listed({test}, {device});
      if (!results.shortfall.empty() && results.reach[device].ran.empty()) {
        fewest_steps_stopped = steps;
        result_.gate.unchecked.push_back(
            fmt::format("on {}, {} and larger: {}", devices_[device]->name(),
                        format_sizes(subject_->op().sizes, test.sizes), results.shortfall));
        continue;
      }
      // The time of host code that may compile its kernels says nothing of a larger case's.
      if (results.tallies[device].passed > 0 && subject_->usage().can_be_rehearsed)
        best_pace = std::min(best_pace, results.evidence[device].seconds / steps);
      all.add(std::move(results));
      if (all.failure) return all;
    }
  }
  return all;
}

}  // namespace assay
