#include "app/results/recorder.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "app/results/findings.h"
#include "app/results/provenance.h"
#include "core/base/util/parallel.h"
#include "properties/check/identity.h"
#include "reports/phrases.h"

namespace assay {

Recorder::Recorder(const Options& options, const std::string& command)
    : file_(options.history_file()), out_(options.out), about_(start_run(options, command)) {
  // The gate excuses nothing.
  if (command != "validate") known_ = KnownFindings(options.known);
  if (std::error_code ignored; exists(file_, ignored)) history();
  if (!known_.is_empty()) known_.tie_to(earlier_findings());
}

History& Recorder::history() {
  if (!history_) history_.emplace(file_, History::or_new);
  return *history_;
}

std::vector<FindingRecord> Recorder::earlier_findings() {
  if (!history_) return {};
  std::vector<FindingRecord> all = history_->findings(about_);
  reopen_findings(all, out_);
  return all;
}

void Recorder::save(Report& report, bool is_finished) {
  ++about_.revision;
  about_.is_finished = is_finished;
  report.runs = {about_};
  known_.mark(report.findings);
  history().save({about_, report, report.timings()});
}

void Recorder::finish(Report& report) {
  std::ranges::copy(known_.remarks_on(report.findings), std::back_inserter(report.notes));
  save(report, true);
  if (report.findings.empty()) return;
  for (const FindingRecord& recorded : history().findings(about_)) {
    const auto own = std::ranges::find(report.findings, recorded.key(), &FindingRecord::key);
    if (own == report.findings.end()) continue;
    if (!is_open(own->standing) && is_open(recorded.standing)) {
      report.notes.push_back(fmt::format(
          "{} does not show here, but stays open: it was found on {}, and only a run on that kind "
          "of machine and device, at that commit or a newer one, can end it",
          title_of(recorded), fmt::join(recorded.machines, ", ")));
      report.findings.erase(own);
      continue;
    }
    own->since = recorded.since;
    own->last_passed = recorded.last_passed;
  }
}

void identify_checks(Report& report, const Subjects& subjects) {
  parallel_ranges(std::ssize(report.checks), 1, [&](int64_t first, int64_t end) {
    for (CheckRecord& check : std::span(report.checks).subspan(first, end - first)) {
      const auto subject = std::ranges::find(subjects, check.target, &Subject::target);
      check.family = subject == subjects.end() ? check.target : family_name(**subject);
      if (subject == subjects.end()) continue;
      check.fingerprint = fingerprint_of(**subject);
      check.source_digest = (*subject)->info().source_digest;
    }
  });
}

}  // namespace assay
