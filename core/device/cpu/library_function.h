#pragma once

#include "core/device/device.h"

namespace assay {

/// A C function in a shared library, as a kernel that ignores its launch. Opening the library runs
/// its code, so only a worker does this. Throws BuildError.
std::unique_ptr<LoadedKernel> load_library_function(const Artifact& artifact);

}  // namespace assay
