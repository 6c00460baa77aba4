#pragma once

#include <string_view>

namespace assay::codegen {

/// NVIDIA's maths library as LLVM bitcode. Empty if assay was built without the CUDA toolkit.
std::string_view libdevice_bitcode();

}  // namespace assay::codegen
