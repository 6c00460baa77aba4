// Checking the workload, and recording how it fared.

#include <fmt/format.h>

#include <algorithm>

#include "app/commands/pipeline/pipeline.h"
#include "app/results/check_results.h"
#include "app/results/findings.h"
#include "app/results/recheck.h"
#include "app/results/recorder.h"
#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "core/base/util/text.h"
#include "properties/check/identity.h"
#include "properties/subjects/program/random_programs.h"
#include "properties/subjects/program/survey.h"

namespace assay {

void Pipeline::check(int64_t default_cases) {
  for (const auto& subject : workload_.subjects) {
    if (backends_.for_subject(*subject).empty())
      throw Unavailable("{}", backends_.why_none_runs(*subject));
  }
  const CaseSources sources = workload_.sources();
  const CheckOptions settings = check_options(default_cases, sources.size());
  const std::vector<CheckResult> results = assay::check(sources, backends_.all(), settings);
  for (size_t i = 0; i < results.size(); ++i) record(*sources[i], results[i]);
  if (workload_.has_random_programs) record_coverage(results.back());
  note_amounts(results, settings);

  const auto idle = std::ranges::count(report_.checks, false, &CheckRecord::has_run);
  const char* reason = settings.time_limit
                           ? "time ran out, or they do not suit the sizes and knobs given"
                           : "they do not suit the sizes and knobs given";
  if (idle == std::ssize(report_.checks))
    throw Unavailable("none of the {} entries chosen ran: {}", idle, reason);
  if (idle > 0)
    report_.notes.push_back(
        fmt::format("{} of {} entries did not run: {}", idle, report_.checks.size(), reason));
  if (!recorder_) return;
  identify_checks(report_, workload_.subjects);
  recheck_open_findings();
}

CheckOptions Pipeline::check_options(int64_t default_cases, size_t sources) {
  CheckOptions settings{.sampling = {.seed = options_.seed, .pins = workload_.given.pins()},
                        .time_limit = options_.time,
                        .most_elements = options_.max_elements,
                        .revisits_knobs = options_.time && !options_.cases,
                        .counts_traits = recorder_ != nullptr,
                        .is_known = known_by(known_, ids_, workload_.subjects)};
  settings.sampling.max_elements = options_.max_elements.value_or(settings.sampling.max_elements);
  if (!checks_given_sizes_) {
    settings.sampling.pins.sizes.clear();
    settings.sampling.pins.inputs.clear();
  }
  // Given data is the same in every case, and may be large.
  if (!settings.sampling.pins.inputs.empty()) default_cases = 1;
  // Few subjects come near this, which is a fifth of a second for each case.
  constexpr double kStepsPerCase = 2e6;
  if (!options_.cases && !options_.time)
    settings.default_steps = kStepsPerCase * static_cast<double>(default_cases);
  settings.cases =
      options_.cases.value_or(options_.time ? std::numeric_limits<int64_t>::max() : default_cases);
  settings.on_progress = [this, sources, cases = settings.cases](std::string_view /*step*/,
                                                                 int64_t done) {
    const double share =
        static_cast<double>(done) / static_cast<double>(cases) / static_cast<double>(sources);
    progress_.show(options_.time ? fmt::format("checking: {} cases", done)
                                 : fmt::format("checking: {} cases, {:.0f}%", done, 100 * share));
  };
  return settings;
}

void Pipeline::note_amounts(const std::vector<CheckResult>& results, const CheckOptions& settings) {
  int64_t revisits = 0;
  int64_t cut_short = 0;
  for (const CheckResult& result : results) {
    revisits += result.revisits;
    const bool has_fewer = result.verdict == Verdict::pass && result.cases < settings.cases;
    cut_short += settings.default_steps && has_fewer ? 1 : 0;
  }
  if (revisits > 0)
    report_.notes.push_back(fmt::format(
        "to save compiling, {} went back to an earlier schedule; --cases and `assay fuzz` try "
        "more schedules",
        count_of(revisits, "case")));
  if (cut_short > 0)
    report_.notes.push_back(fmt::format(
        "{} of {} entries got fewer cases, as theirs are so much work; --cases sets how many",
        cut_short, results.size()));
}

void Pipeline::record_coverage(const CheckResult& result) {
  for (const Cell& cell : valid_cells()) {
    CoverageRecord& record = report_.coverage.emplace_back(CoverageRecord{cell});
    for (const Coverage& reached : result.coverage)
      record.cases.push_back(reached.contains(cell) ? reached.at(cell) : 0);
  }
}

void Pipeline::record(const CaseSource& source, const CheckResult& result) {
  const std::string target = source.target();
  const std::shared_ptr<const Subject> subject = source.subject();
  add_result(report_, result, &ids_, options_.out);
  if (subject) {
    report_.checks.back().op = subject->op().name;
    note_coverage(report_, *subject, result);
  }
  const std::string_view name = short_target(target);
  if (!report_.checks.back().has_run() &&
      std::ranges::count(options_.what, name, short_target) > 0) {
    report_.add_obstacle(fmt::format("{} was named, but did not run", name));
  }
  if (!result.shortfall.empty())
    report_.notes.push_back(
        fmt::format("in {}, sim left some cases undecided: {}", name, result.shortfall));
  if (!result.traits.empty())
    add_traits(report_.traits[subject ? family_name(*subject) : target], result.traits);
}

void Pipeline::recheck_open_findings() {
  std::optional<DeviceSet> isolated;
  for (const FindingRecord& old : recorder_->earlier_findings()) {
    const auto is_found = [&](const FindingRecord& record) {
      return std::ranges::count(report_.findings, record.key(), &FindingRecord::key) > 0;
    };
    // Only a campaign's jobs can survive what brought assay itself down.
    if (!is_open(old.standing) || old.backend == kHarness || is_found(old) ||
        !answers_for(workload_, options_, old))
      continue;
    if (!isolated) isolated.emplace(options_.backends, workload_.subjects, true);
    const Recheck result = recheck(old, workload_, *isolated, ids_, options_.out);
    if (!result.note.empty()) report_.notes.push_back(result.note);
    for (const FindingRecord& record : result.findings) {
      if (!is_found(record)) add_finding(report_, record, options_.out);
    }
    const auto check = std::ranges::find(report_.checks, old.target, &CheckRecord::target);
    if (check == report_.checks.end() || check->tallies.size() != result.tallies.size()) continue;
    for (size_t i = 0; i < result.tallies.size(); ++i) check->tallies[i] += result.tallies[i];
  }
}

}  // namespace assay
