#include "app/findings.h"

#include <algorithm>
#include <cctype>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/base/target_prefix.h"
#include "core/base/text.h"
#include "properties/case_file.h"
#include "properties/identity.h"
#include "properties/programs/random_programs.h"

namespace assay {

FindingRecord describe_finding(const Subject& subject, const Case& test, const Finding& finding,
                               std::string_view backend, const std::filesystem::path& out) {
  return {.target = subject.target(),
          .backend = std::string(backend),
          .finding = finding,
          .details = describe(subject.op(), test),
          .saved = {encode_case(subject, test, finding, backend, out / "cases"),
                    subject.program_text().value_or(""), largest_buffer(subject.op(), test.sizes)},
          .id = fault_id(subject, test, finding)};
}

FindingRecord describe_failure(const Failure& failure, const std::string& target,
                               const std::filesystem::path& out) {
  FindingRecord record =
      describe_finding(*failure.subject, failure.shrunk, failure.finding, failure.backend, out);
  record.target = target;
  if (target == kRandomPrograms) {
    for (const std::string_view line : split(trimmed(record.saved.program), '\n'))
      record.details.push_back(fmt::format("| {}", line));
  }
  if (failure.shrunk != failure.original) record.original_map = failure.original_map;
  const std::string sizes = format_sizes(failure.subject->op().sizes, failure.original.sizes);
  record.details.push_back(fmt::format("shrunk from case {}{}{}", failure.case_index,
                                       sizes.empty() ? "" : ", at ", sizes));
  if (failure.is_intermittent)
    record.details.emplace_back("it fails in some runs and not in others, as a race would");
  return record;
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
