#pragma once

namespace assay::codegen {

/// Registers the host and NVPTX targets with LLVM, the first time that it is called.
void initialize_llvm();

}  // namespace assay::codegen
