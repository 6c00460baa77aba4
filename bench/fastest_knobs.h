#pragma once

#include "bench/timer.h"
#include "core/device/hardware.h"

namespace assay {

/// As timing_case, under whichever setting of the subject's knobs runs fastest in a brief trial.
std::optional<Case> fastest_case(const Subject& subject, Hardware& device, int64_t max_elements,
                                 const Pins& pins);

}  // namespace assay
