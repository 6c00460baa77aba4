#pragma once

#include "core/device/cuda/cuda_context.h"

namespace assay {

/// From PTX or a cubin. Throws BuildError if the code is wrong, and Unavailable if it is for
/// another GPU or a newer driver.
std::unique_ptr<LoadedKernel> load_cuda_kernel(CudaContext& context, const Artifact& artifact);

}  // namespace assay
