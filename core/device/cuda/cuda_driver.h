#pragma once

#include <cudaTypedefs.h>

#include "core/device/cuda/gpu.h"
#include "core/device/hardware.h"

namespace assay {

// Each function with the version of its signature, and the suffix that its symbol has for that.
// Left to cuda.h, they would follow the toolkit at build time, and older drivers would lack some.
// Every driver for CUDA 12.0 or later has these.
#define ASSAY_CUDA_FUNCTIONS(X)                \
  X(cuInit, v2000, "");                        \
  X(cuDriverGetVersion, v2020, "");            \
  X(cuGetErrorName, v6000, "");                \
  X(cuGetErrorString, v6000, "");              \
  X(cuDeviceGet, v2000, "");                   \
  X(cuDeviceGetCount, v2000, "");              \
  X(cuDeviceGetName, v2000, "");               \
  X(cuDeviceGetAttribute, v2000, "");          \
  X(cuDevicePrimaryCtxRetain, v7000, "");      \
  X(cuDevicePrimaryCtxRelease, v11000, "_v2"); \
  X(cuCtxSetCurrent, v4000, "");               \
  X(cuCtxSynchronize, v2000, "");              \
  X(cuLibraryLoadData, v12000, "");            \
  X(cuLibraryGetModule, v12000, "");           \
  X(cuLibraryUnload, v12000, "");              \
  X(cuModuleGetFunction, v2000, "");           \
  X(cuFuncSetAttribute, v9000, "");            \
  X(cuLaunchKernel, v4000, "");                \
  X(cuMemAlloc, v3020, "_v2");                 \
  X(cuMemFree, v3020, "_v2");                  \
  X(cuMemcpyHtoD, v3020, "_v2");               \
  X(cuMemcpyDtoH, v3020, "_v2");               \
  X(cuMemcpyDtoDAsync, v3020, "_v2");          \
  X(cuEventCreate, v2000, "");                 \
  X(cuEventDestroy, v4000, "_v2");             \
  X(cuEventRecord, v2000, "");                 \
  X(cuEventElapsedTime, v2000, "")

/// The driver's entry points, found at run time so that one binary runs with or without a GPU.
struct CudaDriver {
  /// Throws Unavailable, saying why, if there is no driver or it has no device.
  static const CudaDriver& get();

  /// "CUDA_ERROR_X (what it means)"
  std::string describe(CUresult result) const;
  /// For a step in opening the GPU. Throws Unavailable if it failed.
  void require(CUresult result) const;

  // Of the first GPU. They throw Unavailable.
  CUdevice device() const;
  int attribute(CUdevice_attribute which) const;
  Gpu gpu() const;

  // NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is being declared.
#define ASSAY_DECLARE(function, version, suffix) PFN_##function##_##version function = nullptr
  ASSAY_CUDA_FUNCTIONS(ASSAY_DECLARE);
#undef ASSAY_DECLARE
};

/// Through this driver, which must outlive it.
std::unique_ptr<Hardware> open_cuda_device(const CudaDriver& driver,
                                           const KernelCompiler* compiler = nullptr);

}  // namespace assay
