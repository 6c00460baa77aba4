#pragma once

#include "properties/check/trial.h"

namespace assay {

/// As run_trial, but it tells a hang from a slow kernel, which leaves the case undecided, and from
/// a stall of the machine, as when another process faults on the same GPU. A hang on hardware must
/// show again in many runs.
std::vector<Outcome> run_reviewed_trial(const Subject& subject, const Case& test,
                                        const Devices& devices);

}  // namespace assay
