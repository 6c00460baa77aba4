#pragma once

// What a check leaves on disk: its failing case, and a run in a history.

#include "properties/check/runner.h"

namespace assay::python {

/// The case in that file, unless there is none or the subject no longer takes it.
std::optional<Case> read_saved_case(const std::filesystem::path& file,
                                    const std::shared_ptr<const Subject>& subject);

/// Throws InputError.
void save_case(const std::filesystem::path& file, const Failure& failure);

/// Where a check is recorded, and what it is recorded as.
struct Entry {
  std::filesystem::path history;
  /// Each is found out if it is empty.
  std::string commit;
  std::string machine;
  uint64_t seed = 0;
  double seconds = 0;
  /// A failure's case, a line at a time.
  std::vector<std::string> details;
};

/// The cases of the subject's findings that are open in that history. Throws InputError.
std::vector<Case> open_cases(const Entry& entry, const std::shared_ptr<const Subject>& subject,
                             const Device& device);

/// Adds the check to the history. A pass ends the subject's open findings, whose cases it has run.
/// Throws InputError.
void record_check(const Entry& entry, const std::shared_ptr<const Subject>& subject,
                  const Device& device, const CheckResult& result);

}  // namespace assay::python
