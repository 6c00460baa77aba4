#pragma once

#include <llvm/IR/Module.h>

namespace assay::codegen {

/// Rewrites optimised code that ptxas, and so the driver, is known to assemble wrongly.
void avoid_ptxas_faults(llvm::Module& module);

}  // namespace assay::codegen
