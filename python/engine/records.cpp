#include "python/engine/records.h"

#include "app/results/provenance.h"
#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "properties/cases/case_file.h"
#include "properties/check/identity.h"
#include "reports/history/history.h"

namespace assay::python {
namespace {

std::optional<Case> case_in(std::string_view text, const std::shared_ptr<const Subject>& subject) {
  try {
    return decode_case(text, [&](const std::string& /*target*/) { return subject; }).test;
  } catch (const InputError&) {
    // Any edit of the test's sizes or inputs may leave a case that no longer fits them.
    return std::nullopt;
  }
}

std::string encode(const Failure& failure) {
  return encode_case(*failure.subject, failure.shrunk, failure.finding, failure.backend);
}

RunRecord run_for(const Entry& entry) {
  RunRecord run =
      start_run({.seed = entry.seed, .commit = entry.commit, .machine = entry.machine}, "python");
  run.revision = 1;
  return run;
}

std::vector<FindingRecord> open_findings(History& history, const RunRecord& run,
                                         const Subject& subject, const Device& device) {
  std::vector<FindingRecord> all = history.findings(run);
  std::erase_if(all, [&](const FindingRecord& record) {
    return !is_open(record.standing) || record.target != subject.target() ||
           record.backend != device.name();
  });
  return all;
}

FindingRecord record_of(const Failure& failure, const Entry& entry) {
  const Subject& subject = *failure.subject;
  const std::string symptom = symptom_id(subject, failure.shrunk, failure.finding);
  return {.target = subject.target(),
          .backend = failure.backend,
          .finding = failure.finding,
          .details = entry.details,
          .saved = {encode(failure), "", subject.largest_buffer(failure.shrunk.sizes)},
          .id = digest(symptom).substr(0, 8),
          .symptom_id = symptom};
}

}  // namespace

std::optional<Case> read_saved_case(const std::filesystem::path& file,
                                    const std::shared_ptr<const Subject>& subject) {
  std::error_code ignored;
  return exists(file, ignored) ? case_in(read_case_file(file), subject) : std::nullopt;
}

void save_case(const std::filesystem::path& file, const Failure& failure) {
  write_file(file, encode(failure));
}

std::vector<Case> open_cases(const Entry& entry, const std::shared_ptr<const Subject>& subject,
                             const Device& device) {
  History history(entry.history, History::or_new);
  std::vector<Case> cases;
  for (const FindingRecord& record : open_findings(history, run_for(entry), *subject, device)) {
    if (std::optional<Case> test = case_in(record.saved.json, subject))
      cases.push_back(std::move(*test));
  }
  return cases;
}

void record_check(const Entry& entry, const std::shared_ptr<const Subject>& subject,
                  const Device& device, const CheckResult& result) {
  History history(entry.history, History::or_new);
  const RunRecord run = run_for(entry);
  Report report{.command = run.command,
                .seed = entry.seed,
                .seconds = entry.seconds,
                .backends = {{std::string(device.name()), device.description()}},
                .checks = {{.target = subject->target(),
                            .tallies = result.tallies,
                            .deciding_backend = 0,
                            .family = family_name(*subject),
                            .fingerprint = subject->info().source_digest,
                            .source_digest = subject->info().source_digest,
                            .is_in_doubt = !result.doubts.empty()}},
                .runs = {run},
                .obstacles = result.doubts};
  if (result.failure) report.findings.push_back(record_of(*result.failure, entry));
  if (result.verdict == Verdict::pass) {
    report.findings = open_findings(history, run, *subject, device);
    for (FindingRecord& record : report.findings) {
      const bool has_run = case_in(record.saved.json, subject).has_value();
      record.standing = has_run ? Standing::fixed : Standing::closed;
      record.reason = has_run ? "" : "its case no longer fits the test's sizes or inputs";
    }
  }
  history.save({run, report, {}});
}

}  // namespace assay::python
