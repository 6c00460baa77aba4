#pragma once

#include "core/kernel/backend.h"
#include "properties/subject.h"

namespace assay {

/// With the simulator first, if it is there.
using Backends = std::vector<Backend*>;

/// What is wrong before anything runs: the subject's metadata, its build or its launch.
std::variant<Plan, Finding> prepare_trial(const Subject& subject, const Case& test);

/// Runs one case and judges it, giving an outcome for each back end that it reached. A finding
/// that is not about values ends the trial: such a kernel could bring real hardware down.
/// `patience` scales the time limit.
std::vector<Outcome> run_trial(const Subject& subject, const Case& test, const Backends& backends,
                               double patience = 1);

/// For a case that outlasted its time limit: whether the times of smaller ones lead one to expect
/// that. If not, it hangs.
bool is_merely_slow(const Subject& subject, const Case& test, Backend& backend);

}  // namespace assay
