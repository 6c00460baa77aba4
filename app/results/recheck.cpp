#include "app/results/recheck.h"

#include <algorithm>

#include "app/results/findings.h"
#include "app/workload/matching.h"
#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "properties/cases/case_file.h"
#include "properties/check/timeout.h"
#include "properties/subjects/program/random_programs.h"
#include "reports/phrases.h"

namespace assay {
namespace {

bool has_target(const Workload& workload, const std::string& target) {
  return std::ranges::count(workload.subjects, target, &Subject::target) > 0;
}

/// With a reason, it is closed. With none, its case has passed.
void end_finding(const FindingRecord& old, const std::string& reason, Recheck& result) {
  if (!is_open(old.standing) || old.target.empty()) return;
  FindingRecord& record = result.findings.emplace_back(old);
  record.standing = reason.empty() ? Standing::fixed : Standing::closed;
  record.reason = reason;
}

FindingRecord describe_sighting(const FindingRecord& old, const Failure& failure, FaultIds& ids,
                                const std::filesystem::path& out) {
  FindingRecord record =
      describe_finding(*failure.subject, failure.shrunk, failure.finding, failure.backend, out);
  if (!old.target.empty())
    std::tie(record.target, record.details) = std::tie(old.target, old.details);
  if (old.target.empty() || failure.finding.kind != old.finding.kind) {
    const bool is_random = failure.subject->info().program_text &&
                           (old.target.empty() || old.target == kRandomPrograms);
    record.id = is_random ? record.symptom_id : ids.of(failure);
    return record;
  }
  record.id = old.id;
  record.saved = old.saved;
  record.case_file = old.case_file;
  record.original_map = old.original_map;
  return record;
}

Recheck run_again(const FindingRecord& old, const Trial& trial, const DeviceSet& backends,
                  FaultIds& ids, const std::filesystem::path& out) {
  const Devices able = backends.for_subject(*trial.subject);
  if (able.empty()) return {.note = backends.why_none_runs(*trial.subject)};
  const std::vector<Outcome> outcomes = run_reviewed_trial(*trial.subject, trial.test, able);
  Recheck result{std::vector<Tally>(backends.all().size())};
  for (size_t i = 0; i < outcomes.size(); ++i)
    result.tallies[backends.column_of(*able[i])].add(outcomes[i]);

  const size_t own = std::ranges::find(able, old.backend, &Device::name) - able.begin();
  const bool was_reached = own < outcomes.size() && outcomes[own].verdict != Verdict::undecided;
  const size_t failed =
      was_reached && outcomes[own].finding
          ? own
          : std::ranges::find(outcomes, Verdict::fail, &Outcome::verdict) - outcomes.begin();
  if (failed < outcomes.size()) {
    const Failure failure = Failure::of(trial, 0, *outcomes[failed].finding, able, failed);
    result.findings.push_back(describe_sighting(old, failure, ids, out));
  }
  if (!result.findings.empty() && result.findings.front().key() == old.key()) return result;
  // That it ran at all shows that assay no longer fails on it.
  if ((was_reached && failed != own) || old.backend == kHarness) {
    end_finding(old, "", result);
  } else if (is_open(old.standing) && !old.target.empty()) {
    result.note = fmt::format("{} stays open: its case {}", title_of(old),
                              was_reached ? "now fails in another way" : "was not decided there");
  }
  return result;
}

}  // namespace

bool answers_for(const Workload& workload, const Options& options, const FindingRecord& old) {
  return has_target(workload, old.target) ||
         (old.target == kRandomPrograms && workload.has_random_programs) ||
         (options.what.empty() && options.dtypes.empty() &&
          old.target.starts_with(kTargetPrefix)) ||
         (is_open(old.standing) && has_lost_manifest(old, options.out));
}

Recheck recheck(const FindingRecord& old, const Workload& workload, const DeviceSet& backends,
                FaultIds& ids, const std::filesystem::path& out) {
  if (old.saved.json.empty() && old.case_file.empty())
    return {.note = fmt::format("{} has no saved case, so it stays open", title_of(old))};
  Recheck closed;
  if (!has_target(workload, old.target) && has_lost_manifest(old, out)) {
    end_finding(old, kManifestIsGone, closed);
    return closed;
  }
  Trial trial;
  try {
    trial = decode_case(
        old.saved.json.empty() ? read_case_file(old.case_file) : old.saved.json,
        [&](const std::string& target) { return find_subject(target, workload.subjects); }, {},
        out / "cases");
  } catch (const ObsoleteCaseError& error) {
    end_finding(old, fmt::format("its case no longer applies: {}", error.what()), closed);
    return closed;
  } catch (const InputError& error) {
    if (old.target.empty())
      return {.note = fmt::format("a file in {} was not replayed: {}", (out / "cases").string(),
                                  error.what())};
    return {.note = is_open(old.standing)
                        ? fmt::format("{} stays open: {}", title_of(old), error.what())
                        : ""};
  }
  const bool is_wanted = !old.target.empty() || has_target(workload, trial.subject->target()) ||
                         (workload.has_random_programs && trial.subject->info().program_text);
  return is_wanted ? run_again(old, trial, backends, ids, out) : Recheck{};
}

}  // namespace assay
