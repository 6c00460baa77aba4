#pragma once

#include <filesystem>

#include "app/results/known_findings.h"
#include "properties/check/fault_ids.h"
#include "reports/report.h"

namespace assay {

/// Writes nothing. Its case is encoded for a file under `out`.
FindingRecord describe_finding(const Subject& subject, const Case& test, const Finding& finding,
                               std::string_view backend, const std::filesystem::path& out);

/// The same for a shrunk case, with where it came from. `target` is its source's, and `id` is from
/// fault_id(), if that was asked.
FindingRecord describe_failure(const Failure& failure, const std::string& target,
                               const std::filesystem::path& out, const std::string& id = "");

/// It is empty for a random program, and for a failure before anything ran. Those are known by
/// their symptoms alone.
std::string fault_id(FaultIds& ids, const Failure& failure, const std::string& target);

/// As CheckOptions::is_known. The arguments must outlive it.
IsKnown known_by(const KnownFindings& known, FaultIds& ids, const Subjects& subjects);

/// Why a finding is closed, for as long as that holds.
inline constexpr const char* kManifestIsGone = "its manifest is gone";

bool has_lost_manifest(const FindingRecord& record, const std::filesystem::path& out);

/// Opens those again whose manifests have come back.
void reopen_findings(std::vector<FindingRecord>& findings, const std::filesystem::path& out);

/// Saves the case of one of the report's findings under `out`, with its program if it has one. If
/// that fails, the finding stays and a note says why.
void write_case(Report& report, FindingRecord& record, const std::filesystem::path& out);

/// Adds a finding to the report, and saves its case.
void add_finding(Report& report, FindingRecord record, const std::filesystem::path& out);

inline void record_finding(Report& report, const Subject& subject, const Case& test,
                           const Finding& finding, std::string_view backend,
                           const std::filesystem::path& out) {
  add_finding(report, describe_finding(subject, test, finding, backend, out), out);
}

/// The same for a case whose output was wrong after it was timed.
void record_timed_finding(Report& report, const Subject& subject, const Case& test,
                          const Finding& finding, std::string_view backend,
                          const std::filesystem::path& out);

}  // namespace assay
