#pragma once

#include "properties/trial.h"

namespace assay {

/// What a pass cannot show, given what the subject was promised and the `settings` of its knobs
/// that were run.
std::vector<std::string> left_unchecked(const Subject& subject, const Pins& pins,
                                        const Backends& backends, size_t settings);

}  // namespace assay
