#include "app/results/findings.h"

#include <algorithm>
#include <cctype>

#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "core/base/util/text.h"
#include "properties/cases/case_file.h"
#include "properties/check/identity.h"
#include "properties/subjects/manifest/manifest.h"
#include "properties/subjects/program/random_programs.h"

namespace assay {

FindingRecord describe_finding(const Subject& subject, const Case& test, const Finding& finding,
                               std::string_view backend, const std::filesystem::path& out) {
  const std::string symptom = symptom_id(subject, test, finding);
  return {.target = subject.target(),
          .backend = std::string(backend),
          .finding = finding,
          .details = describe(subject.op(), test),
          .saved = {encode_case(subject, test, finding, backend, out / "cases"),
                    subject.info().program_text.value_or(""), subject.largest_buffer(test.sizes)},
          // A list of known findings takes a symptom's own id for any fault that has it.
          .id = backend == kHarness ? symptom : digest(symptom).substr(0, 8),
          .symptom_id = symptom};
}

FindingRecord describe_failure(const Failure& failure, const std::string& target,
                               const std::filesystem::path& out, const std::string& id) {
  FindingRecord record =
      describe_finding(*failure.subject, failure.shrunk, failure.finding, failure.backend, out);
  record.target = target;
  if (!id.empty()) record.id = id;
  if (target == kRandomPrograms) {
    record.id = record.symptom_id;
    for (const std::string_view line : split(trimmed(record.saved.program), '\n'))
      record.details.push_back(fmt::format("| {}", line));
  }
  if (failure.shrunk != failure.original) record.original_map = failure.original_map;
  if (failure.case_index < 0) return record;
  const std::string sizes = format_sizes(failure.subject->op().sizes, failure.original.sizes);
  record.details.push_back(fmt::format("shrunk from case {}{}{}", failure.case_index,
                                       sizes.empty() ? "" : ", at ", sizes));
  if (failure.is_intermittent)
    record.details.emplace_back("it fails in some runs and not in others, as a race would");
  std::ranges::copy(failure.leads, std::back_inserter(record.details));
  return record;
}

std::string fault_id(FaultIds& ids, const Failure& failure, const std::string& target) {
  return target == kRandomPrograms || failure.devices.empty() ? "" : ids.of(failure);
}

IsKnown known_by(const KnownFindings& known, FaultIds& ids, const Subjects& subjects) {
  if (known.is_empty()) return {};
  return [&known, &ids, &subjects](const Failure& failure) {
    if (std::ranges::count(subjects, failure.subject) == 0) return false;
    return known.excuses(
        {.target = failure.subject->target(),
         .backend = failure.backend,
         .finding = failure.finding,
         .id = ids.of(failure),
         .symptom_id = symptom_id(*failure.subject, failure.original, failure.finding)});
  };
}

bool has_lost_manifest(const FindingRecord& record, const std::filesystem::path& out) {
  return is_manifest_file(record.target) && is_manifest_gone(record.saved.json, out / "cases");
}

void reopen_findings(std::vector<FindingRecord>& findings, const std::filesystem::path& out) {
  for (FindingRecord& record : findings) {
    if (record.reason != kManifestIsGone || has_lost_manifest(record, out)) continue;
    record.standing = Standing::fresh;
    record.reason.clear();
  }
}

void write_case(Report& report, FindingRecord& record, const std::filesystem::path& out) {
  const auto& [json, program, elements] = record.saved;
  if (json.empty()) return;
  std::string stem =
      std::filesystem::path(short_target(record.target)).filename().string().substr(0, 128);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  // Named by its contents, so that one finding never overwrites another.
  std::filesystem::path path =
      out / "cases" / fmt::format("{}-{}.json", stem, digest(json).substr(0, 8));
  try {
    // One that is there may have been edited since.
    std::error_code ignored;
    if (!exists(path, ignored)) write_file(path, json);
    if (!program.empty() && !exists(path.replace_extension(".tensor"), ignored))
      write_file(path, program);
    record.case_file = path.string();
  } catch (const InputError& error) {
    report.notes.push_back(fmt::format("a case was not saved: {}", error.what()));
  }
}

void add_finding(Report& report, FindingRecord record, const std::filesystem::path& out) {
  write_case(report, report.findings.emplace_back(std::move(record)), out);
}

void record_timed_finding(Report& report, const Subject& subject, const Case& test,
                          const Finding& finding, std::string_view backend,
                          const std::filesystem::path& out) {
  record_finding(report, subject, test, finding, backend, out);
  report.findings.back().details.emplace_back("found after timing, and not shrunk");
}

}  // namespace assay
