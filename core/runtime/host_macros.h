#pragma once

#include "core/runtime/nvrtc.h"

namespace assay {

/// A name in the source, or in a header of the user's, whose meaning comes from nvcc's host
/// compiler. NVRTC has none, so it would build other code. Empty if there is no such name.
std::string_view find_host_macro(const CudaSource& source);

}  // namespace assay
