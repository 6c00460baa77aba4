#pragma once

// The kernels and variables that a program has registered, or loaded through the driver.

#include "core/cudart/library/connection.h"

namespace assay::cudart {

struct Dim {
  unsigned x;
  unsigned y;
  unsigned z;

  Dim3 wide() const { return {x, y, z}; }
};

/// `function` is a kernel's host stub, a cudaKernel_t or a CUfunction. Null if it is none of those.
KernelInfo* find_kernel(const char* caller, const void* function);

/// `symbol` is the address of the variable's shadow on the host.
Status find_variable(const char* caller, const void* symbol, Region& region);

/// Where the launch that is under way was written, if that was with <<< >>>.
std::vector<CodeAddress> take_callers_of_launch();

}  // namespace assay::cudart
