#pragma once

#include "properties/trial.h"

namespace assay {

inline bool has_timed_out(const Outcome& outcome) {
  return outcome.finding && outcome.finding->kind == FindingKind::timeout;
}

/// Tells a hang from a slow kernel, which leaves the case undecided, and from a stall of the
/// machine, as when another process faults on the same GPU. A hang must show again in many runs.
Outcome review_timeout(const Subject& subject, const Case& test, Backend& backend, Outcome late);

}  // namespace assay
