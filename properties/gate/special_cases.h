#pragma once

// The cases that validation adds to the generated ones.

#include "properties/gate/placement.h"

namespace assay {

/// At the corners of the domain, under many knobs. They are only planned, to see that they could
/// launch.
std::vector<Case> corner_cases(const Subject& subject, const Sampling& sampling);

/// With enough blocks to fill a GPU, each run many times back to back, so that races show.
std::vector<Case> stress_cases(const Subject& subject, const Sampling& sampling);

/// Past the sizes at which a grid, a counter or an index gives out, as far as the domain goes.
/// The least work comes first.
std::vector<Case> large_cases(const Subject& subject, const Sampling& sampling);

/// What a run's time is roughly in proportion to.
inline double run_steps(const Subject& subject, const Case& test) {
  return std::max(subject.work(test.knobs, test.sizes), formula_steps(subject.op(), test.sizes));
}

}  // namespace assay
