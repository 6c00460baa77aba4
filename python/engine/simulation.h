#pragma once

#include "python/engine/fields.h"

namespace assay::python {

/// Adds what assay/simulation drives the simulator with, and what assay/_library.py builds with.
void bind_simulation(nb::module_& module);
void bind_builds(nb::module_& module);

}  // namespace assay::python
