#pragma once

// Reads a Request of assay/_request.py, whose values Python has found sound.

#include "properties/check/runner.h"
#include "python/engine/fields.h"
#include "python/engine/harness.h"

namespace assay::python {

/// The harness must outlive the subject.
std::shared_ptr<const Subject> subject_from(nb::handle request, const Device& device,
                                            Harness& harness);

CheckOptions options_from(nb::handle request, const Subject& subject);

}  // namespace assay::python
