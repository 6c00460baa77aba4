#pragma once

#include "core/kernel/backend.h"
#include "properties/subject.h"

namespace assay {

/// With the simulator first, if it is there.
using Backends = std::vector<Backend*>;

/// Runs one case and judges it, giving an outcome for each back end that it reached. A finding
/// that is not about values ends the trial: such a kernel could bring real hardware down.
std::vector<Outcome> run_trial(const Subject& subject, const Case& test, const Backends& backends);

}  // namespace assay
