#pragma once

#include "properties/check/trial.h"

namespace assay {

/// What a kernel is seen to do with NaN in a maximum or a minimum, on one small case.
struct NanHabit {
  NanRule rule;
  Sizes sizes;
};

/// The case follows from the subject and the knobs alone, so every other case can be held to it and
/// still fail by itself. Nothing if no such case tells the two rules apart on the last device.
std::optional<NanHabit> find_nan_habit(const Subject& subject, const Knobs& knobs,
                                       const Devices& devices);

}  // namespace assay
