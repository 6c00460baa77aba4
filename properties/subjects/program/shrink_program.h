#pragma once

#include "properties/subjects/program/specimen.h"

namespace assay {

/// The simplest found that still fails: fewer operations, and then fewer and shorter axes. The
/// effort is bounded by a count, so the same failure always shrinks to the same program.
Specimen shrink_program(Specimen failing, const std::function<bool(const Specimen&)>& still_fails);

}  // namespace assay
