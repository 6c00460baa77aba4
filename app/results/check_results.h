#pragma once

// From what the runner gives to what a report says.

#include "properties/check/fault_ids.h"
#include "properties/check/runner.h"
#include "reports/report.h"

namespace assay {

/// Adds the result's tallies, doubts and failures to the report, and saves the failing cases under
/// `out`. With no `ids`, a failure is known by its symptom.
void add_result(Report& report, const CheckResult& result, FaultIds* ids,
                const std::filesystem::path& out);

/// Notes what a check of a stated domain has covered, and what its bounds have left out.
void note_coverage(Report& report, const Subject& subject, const CheckResult& result);

}  // namespace assay
