// Checking the workload, and recording how it fared.

#include <fmt/format.h>

#include <algorithm>

#include "app/findings.h"
#include "app/pipeline/pipeline.h"
#include "app/recheck.h"
#include "app/recorder.h"
#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "core/base/text.h"
#include "properties/identity.h"
#include "properties/programs/random_programs.h"
#include "properties/programs/survey.h"

namespace assay {

void Pipeline::check(int64_t default_cases) {
  // Outside code comes last, and each is checked by itself on the back ends that run it.
  const auto outside =
      std::ranges::stable_partition(workload_.subjects, std::not_fn(&Subject::is_outside));
  CaseSources sources = workload_.sources();
  const auto first_outside = sources.begin() + (outside.begin() - workload_.subjects.begin());
  sources.erase(first_outside, first_outside + std::ssize(outside));
  CheckOptions settings = check_options(default_cases, sources.size() + outside.size());
  if (settings.time_limit)
    *settings.time_limit /= static_cast<double>(outside.size() + (sources.empty() ? 0 : 1));
  const std::vector<CheckResult> results = check_own(sources, settings);
  for (size_t i = 0; i < results.size(); ++i)
    record({sources[i]->target(), results[i].tallies}, results[i], backends_.all());
  if (workload_.has_random_programs) record_coverage(results.back());
  for (const auto& subject : outside) check_outside(subject, settings);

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
                        .counts_traits = recorder_ != nullptr};
  settings.sampling.max_elements = options_.max_elements.value_or(settings.sampling.max_elements);
  if (!checks_given_sizes_) {
    settings.sampling.pins.sizes.clear();
    settings.sampling.pins.inputs.clear();
  }
  // Given data is the same in every case, and may be large.
  if (!settings.sampling.pins.inputs.empty()) default_cases = 1;
  if (!options_.cases && !options_.time)
    settings.fewer_cases = affordable(default_cases, settings.sampling);
  settings.cases =
      options_.cases.value_or(options_.time ? std::numeric_limits<int64_t>::max() : default_cases);
  settings.on_progress = [this, sources, cases = settings.cases](int64_t done) {
    const double share =
        static_cast<double>(done) / static_cast<double>(cases) / static_cast<double>(sources);
    progress_.show(options_.time ? fmt::format("checking: {} cases", done)
                                 : fmt::format("checking: {} cases, {:.0f}%", done, 100 * share));
  };
  return settings;
}

Named<int64_t> Pipeline::affordable(int64_t cases, const Sampling& sampling) {
  const double budget = 8 * static_cast<double>(cases) * static_cast<double>(sampling.max_elements);
  Named<int64_t> fewer;
  for (const auto& subject : workload_.subjects) {
    if (!subject->op().is_program() || subject->is_outside()) continue;
    Sizes smallest = sampling.pins.sizes_for(subject->op());
    for (const SizeSpec& size : subject->op().sizes) smallest.emplace(size.name, 1);
    if (!subject->allows({}, smallest)) continue;
    const double most = std::max(1.0, budget / subject->work({}, smallest));
    if (most < static_cast<double>(cases)) fewer[subject->target()] = static_cast<int64_t>(most);
  }
  if (!fewer.empty())
    report_.notes.emplace_back("a program is large, so it got fewer cases; --cases sets how many");
  return fewer;
}

void Pipeline::record_coverage(const CheckResult& result) {
  for (const Cell& cell : valid_cells()) {
    CoverageRecord& record = report_.coverage.emplace_back(CoverageRecord{cell});
    for (const Coverage& reached : result.coverage)
      record.cases.push_back(reached.contains(cell) ? reached.at(cell) : 0);
  }
}

void Pipeline::record(const CheckRecord& check, const CheckResult& result,
                      const Backends& backends) {
  const std::string& target = check.target;
  report_.checks.push_back(check);
  if (!result.obstacle.empty()) report_.add_obstacle(result.obstacle);
  const std::string_view name = short_target(target);
  if (!report_.checks.back().has_run() &&
      std::ranges::count(options_.what, name, short_target) > 0) {
    report_.add_obstacle(fmt::format("{} was named, but did not run", name));
  }
  if (report_.checks.back().verdict() == Verdict::undecided && !result.vacuous_result.empty()) {
    report_.notes.push_back(
        fmt::format("in {}, the oracle allows almost any {}", name, result.vacuous_result));
  }
  if (!result.shortfall.empty())
    report_.notes.push_back(
        fmt::format("in {}, sim left some cases undecided: {}", name, result.shortfall));
  for (const std::optional<Failure>* failure : {&result.known_failure, &result.failure}) {
    if (!*failure) continue;
    const std::string id = fault_id(ids_, **failure, target, backends);
    add_finding(report_, describe_failure(**failure, target, options_.out, id), options_.out);
  }
  if (result.traits.empty()) return;
  const auto subject = std::ranges::find(workload_.subjects, target, &Subject::target);
  add_traits(report_.traits[subject == workload_.subjects.end() ? target : family_name(**subject)],
             result.traits);
}

void Pipeline::recheck_open_findings() {
  std::optional<BackendSet> isolated;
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

std::vector<CheckResult> Pipeline::check_own(const CaseSources& sources, CheckOptions settings) {
  settings.is_known = known_by(known_, ids_, workload_.subjects, backends_.all());
  settings.revisits_knobs = options_.time && !options_.cases;
  std::vector<CheckResult> results = assay::check(sources, backends_.all(), settings);
  int64_t revisits = 0;
  for (const CheckResult& result : results) revisits += result.revisits;
  if (revisits > 0)
    report_.notes.push_back(fmt::format(
        "to save compiling, {} went back to an earlier schedule; --cases and `assay fuzz` try "
        "more schedules",
        count_of(revisits, "case")));
  return results;
}

void Pipeline::check_outside(const std::shared_ptr<const Subject>& subject, CheckOptions settings) {
  const Backends able = backends_.for_subject(*subject);
  if (able.empty()) throw Unavailable("{}", backends_.why_none_runs(*subject));
  settings.is_known = known_by(known_, ids_, workload_.subjects, able);
  settings.starts_alone = true;
  settings.shrink_limit = kShrinkLimitInWorker;
  const CheckResult result = assay::check(Subjects{subject}, able, settings).front();
  CheckRecord check = backends_.start_record(*subject);
  for (size_t i = 0; i < able.size(); ++i)
    check.tallies[backends_.column_of(*able[i])] = result.tallies[i];
  record(check, result, able);
}

}  // namespace assay
