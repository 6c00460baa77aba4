#pragma once

#include <filesystem>

#include "properties/check.h"
#include "reports/report.h"

namespace assay {

/// Adds a finding to the report and saves its case under `out`, with its program if it has one. If
/// the case cannot be saved, the finding stays and a note says why.
void record_finding(Report& report, const Subject& subject, const Case& test,
                    const Finding& finding, std::string_view backend,
                    const std::filesystem::path& out);

/// The same for a case whose output was wrong after it was timed.
void record_timed_finding(Report& report, const Subject& subject, const Case& test,
                          const Finding& finding, std::string_view backend,
                          const std::filesystem::path& out);

/// The same for a shrunk case, with where it came from.
void record_failure(Report& report, const Failure& failure, const std::filesystem::path& out);

}  // namespace assay
