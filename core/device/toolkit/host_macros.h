#pragma once

#include "core/device/toolkit/nvrtc.h"

namespace assay {

/// A macro in the source, or in a header of the user's, that would have NVRTC build another kernel
/// than nvcc does. Most come from nvcc's host compiler. Empty if there is no such macro.
std::string_view find_host_macro(const CudaSource& source);

}  // namespace assay
