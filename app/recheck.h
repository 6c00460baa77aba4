#pragma once

#include "app/backend_set.h"
#include "app/workload.h"

namespace assay {

/// What became of a saved case.
struct Recheck {
  /// For each of the back ends. None if it did not run.
  std::vector<Tally> tallies;
  /// What it shows now, and the old finding if that is newly fixed.
  std::vector<FindingRecord> findings;
  /// Why it is neither.
  std::string note;
};

/// Whether a run of this workload answers for findings in that target. One of the whole catalog
/// also does for entries that are no longer listed.
bool answers_for(const Workload& workload, const Options& options, const std::string& target);

/// Runs a finding's case again. One with no target is a case file that no history knows; it runs
/// only if it is of the workload.
Recheck recheck(const FindingRecord& old, const Workload& workload, const BackendSet& backends,
                const std::filesystem::path& out);

}  // namespace assay
