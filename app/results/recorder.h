#pragma once

#include "app/cli/options.h"
#include "app/results/known_findings.h"
#include "properties/subjects/subject.h"
#include "reports/history/history.h"

namespace assay {

/// One run's dealings with the history. Everything throws InputError.
class Recorder {
 public:
  /// A history that exists is opened now, so that one which cannot be used costs no work.
  Recorder(const Options& options, const std::string& command);

  const RunRecord& about() const { return about_; }
  const KnownFindings& known() const { return known_; }
  /// Made if there is none.
  History& history();
  /// As History::findings, but it makes no file.
  std::vector<FindingRecord> earlier_findings();

  /// Tells the report which run it is and which of its findings are known, and records it in place
  /// of what this run recorded before.
  void save(Report& report, bool is_finished);
  /// Saves it for the last time, and adds what the history knows of its findings.
  void finish(Report& report);

 private:
  std::filesystem::path file_;
  std::filesystem::path out_;
  KnownFindings known_;
  RunRecord about_;
  std::optional<History> history_;
};

/// Gives each of the report's checks its family and its fingerprint.
void identify_checks(Report& report, const Subjects& subjects);

}  // namespace assay
