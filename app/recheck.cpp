#include "app/recheck.h"

#include <algorithm>

#include "app/findings.h"
#include "app/matching.h"
#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "properties/case_file.h"
#include "properties/programs/random_programs.h"
#include "properties/timeout.h"
#include "reports/phrases.h"

namespace assay {
namespace {

bool has_target(const Workload& workload, const std::string& target) {
  return std::ranges::count(workload.subjects, target, &Subject::target) > 0;
}

void mark_fixed(const FindingRecord& old, Recheck& result) {
  if (old.standing == Standing::fixed || old.target.empty()) return;
  FindingRecord& record = result.findings.emplace_back(old);
  record.standing = Standing::fixed;
  record.reason.clear();
}

void add_sighting(const FindingRecord& old, const Trial& trial, const Finding& finding,
                  std::string_view backend, const std::filesystem::path& out, Recheck& result) {
  FindingRecord& record = result.findings.emplace_back(
      describe_finding(*trial.subject, trial.test, finding, backend, out));
  if (old.target.empty()) return;
  record.target = old.target;
  record.details = old.details;
  if (finding.kind != old.finding.kind) return;
  record.id = old.id;
  record.saved = old.saved;
  record.original_map = old.original_map;
}

Recheck run_again(const FindingRecord& old, const Trial& trial, const BackendSet& backends,
                  const std::filesystem::path& out) {
  const Backends able = backends.for_subject(*trial.subject);
  if (able.empty()) return {.note = backends.why_none_runs(*trial.subject)};
  const std::vector<Outcome> outcomes = run_reviewed_trial(*trial.subject, trial.test, able);
  Recheck result{std::vector<Tally>(backends.all().size())};
  for (size_t i = 0; i < outcomes.size(); ++i)
    result.tallies[backends.column_of(*able[i])].add(outcomes[i]);

  const size_t own = std::ranges::find(able, old.backend, &Backend::name) - able.begin();
  const bool was_reached = own < outcomes.size() && outcomes[own].verdict != Verdict::undecided;
  const size_t failed =
      was_reached && outcomes[own].finding
          ? own
          : std::ranges::find(outcomes, Verdict::fail, &Outcome::verdict) - outcomes.begin();
  if (failed < outcomes.size())
    add_sighting(old, trial, *outcomes[failed].finding, able[failed]->name(), out, result);
  if (!result.findings.empty() && result.findings.front().key() == old.key()) return result;
  // That it ran at all shows that assay no longer fails on it.
  if ((was_reached && failed != own) || old.backend == kHarness) {
    mark_fixed(old, result);
  } else if (old.standing != Standing::fixed && !old.target.empty()) {
    result.note = fmt::format("{} stays open: its case {}", title_of(old),
                              was_reached ? "now fails in another way" : "was not decided there");
  }
  return result;
}

}  // namespace

bool answers_for(const Workload& workload, const Options& options, const std::string& target) {
  return has_target(workload, target) ||
         (target == kRandomPrograms && workload.has_random_programs) ||
         (options.what.empty() && options.dtypes.empty() && target.starts_with(kTargetPrefix));
}

Recheck recheck(const FindingRecord& old, const Workload& workload, const BackendSet& backends,
                const std::filesystem::path& out) {
  if (old.saved.json.empty())
    return {.note = fmt::format("{} has no saved case, so it stays open", title_of(old))};
  Trial trial;
  try {
    trial = decode_case(
        old.saved.json,
        [&](const std::string& target) { return find_subject(target, workload.subjects); }, {},
        out / "cases");
  } catch (const NewerCaseError& error) {
    return {.note = fmt::format("{} stays open: {}",
                                old.target.empty() ? "a saved case" : title_of(old), error.what())};
  } catch (const InputError& error) {
    Recheck result;
    mark_fixed(old, result);
    for (FindingRecord& record : result.findings)
      record.reason = fmt::format("its case no longer applies: {}", error.what());
    return result;
  }
  const bool is_wanted = !old.target.empty() || has_target(workload, trial.subject->target()) ||
                         (workload.has_random_programs && trial.subject->program_text());
  return is_wanted ? run_again(old, trial, backends, out) : Recheck{};
}

}  // namespace assay
