#pragma once

#include "app/workload/device_set.h"
#include "app/workload/workload.h"
#include "properties/check/fault_ids.h"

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

/// Whether a run of this workload answers for that finding. One of the whole catalog
/// also does for entries that are no longer listed, and any run does for a manifest that is gone.
bool answers_for(const Workload& workload, const Options& options, const FindingRecord& old);

/// Runs a finding's case again. One with no target is a case file that no history knows; it runs
/// only if it is of the workload.
Recheck recheck(const FindingRecord& old, const Workload& workload, const DeviceSet& backends,
                FaultIds& ids, const std::filesystem::path& out);

}  // namespace assay
