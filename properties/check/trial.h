#pragma once

#include "core/device/recording_device.h"
#include "properties/cases/case_source.h"

namespace assay {

/// The simulator comes first, if it is among them.
using Devices = std::vector<Device*>;

/// Whether the device with this name can run the subject.
bool can_run(std::string_view device, const Subject& subject);

/// The name of the hardware that a subject is for, or "cpu" if it runs on any.
inline std::string_view home_of(const Subject& subject) {
  return subject.usage().only_on == Processor::gpu ? "cuda" : "cpu";
}

/// What the case would launch, or else what is wrong before anything runs: the subject's metadata,
/// its build or its launch.
std::variant<Recording, Finding> rehearse(const Subject& subject, const Case& test);

struct TrialOptions {
  /// A factor on the time limit.
  double patience = 1;
  /// A contract to judge by, in place of the subject's own.
  std::optional<Contract> contract;
};

/// Runs one case and judges it, giving an outcome for each device that it reached. A finding that
/// is not about values ends the trial, since such a kernel could bring real hardware down.
std::vector<Outcome> run_trial(const Subject& subject, const Case& test, const Devices& devices,
                               const TrialOptions& options = {});

/// As many runs of the case as take little memory.
int64_t runs_for_rare_fault(const Subject& subject, const Case& test);

/// One outcome, from those that the judge gave an execution's results and then each deviation's.
Outcome merge_runs(const Execution& execution, std::span<Outcome> runs);

}  // namespace assay
