#pragma once

#include "core/kernel/backend.h"
#include "properties/subject.h"

namespace assay {

/// With the simulator first, if it is there.
using Backends = std::vector<Backend*>;

inline bool is_simulator(const Backend& backend) { return backend.name() == "sim"; }

/// What is wrong before anything runs: the subject's metadata, its build or its launch.
std::variant<Plan, Finding> prepare_trial(const Subject& subject, const Case& test);

/// Runs one case and judges it, giving an outcome for each back end that it reached. A finding
/// that is not about values ends the trial: such a kernel could bring real hardware down.
/// `patience` scales the time limit.
std::vector<Outcome> run_trial(const Subject& subject, const Case& test, const Backends& backends,
                               double patience = 1);

/// As many runs of the case as take little memory.
int64_t runs_for_rare_fault(const Subject& subject, const Case& test);

/// One outcome from those that the judge gave an execution's results and then each deviation's.
Outcome merge_runs(const Execution& execution, std::span<Outcome> runs);

}  // namespace assay
