#pragma once

#include "python/engine/fields.h"
#include "python/engine/harness.h"

namespace assay::python {

/// Passes each question on to a Harness of assay/_harness.py. The caller holds Python's lock when
/// it makes this and when it destroys it.
std::unique_ptr<Harness> harness_from(nb::object harness);

}  // namespace assay::python
