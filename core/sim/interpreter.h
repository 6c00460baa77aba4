#pragma once

#include "core/sim/machine.h"

namespace assay::sim {

/// Runs every block of one launch of a program in the kernel IR. Throws Fault or LaunchError.
void interpret(const Step& step, Machine& machine);

}  // namespace assay::sim
