#include "app/findings.h"

#include <algorithm>
#include <cctype>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/base/target_prefix.h"
#include "properties/case_file.h"

namespace assay {

void record_finding(Report& report, const Subject& subject, const Case& test,
                    const Finding& finding, std::string_view backend,
                    const std::filesystem::path& out) {
  FindingRecord& record = report.findings.emplace_back(
      FindingRecord{subject.target(), std::string(backend), finding, describe(subject.op(), test)});
  const std::string contents = encode_case(subject, test, finding, backend, out / "cases");
  std::string stem(short_target(subject.name()).substr(0, 128));
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  // Named by its contents, so that one finding never overwrites another.
  const std::filesystem::path path =
      out / "cases" / fmt::format("{}-{}.json", stem, digest(contents).substr(0, 8));
  try {
    write_file(path, contents);
    record.case_file = path.string();
    if (const std::optional<std::string> program = subject.program_text()) {
      const auto beside = std::filesystem::path(path).replace_extension(".tensor");
      write_file(beside, *program);
      record.case_file = beside.string();
    }
  } catch (const InputError& error) {
    report.notes.push_back(fmt::format("a case was not saved: {}", error.what()));
  }
}

void record_timed_finding(Report& report, const Subject& subject, const Case& test,
                          const Finding& finding, std::string_view backend,
                          const std::filesystem::path& out) {
  record_finding(report, subject, test, finding, backend, out);
  report.findings.back().details.emplace_back("found after timing, and not shrunk");
}

void record_failure(Report& report, const Failure& failure, const std::filesystem::path& out) {
  record_finding(report, *failure.subject, failure.shrunk, failure.finding, failure.backend, out);
  const std::string sizes = format_sizes(failure.subject->op().sizes, failure.original.sizes);
  std::vector<std::string>& details = report.findings.back().details;
  details.push_back(fmt::format("shrunk from case {}{}{}", failure.case_index,
                                sizes.empty() ? "" : ", at ", sizes));
  if (failure.is_intermittent)
    details.emplace_back("it fails in some runs and not in others, as a race would");
}

}  // namespace assay
