#pragma once

#include <cuda.h>

#include <string>

namespace assay {

// cuda.h renames some of these with macros, so both the member and its symbol get the version.
#define ASSAY_CUDA_FUNCTIONS(X) \
  X(cuInit);                    \
  X(cuDriverGetVersion);        \
  X(cuGetErrorName);            \
  X(cuGetErrorString);          \
  X(cuDeviceGet);               \
  X(cuDeviceGetCount);          \
  X(cuDeviceGetName);           \
  X(cuDeviceGetAttribute);      \
  X(cuDevicePrimaryCtxRetain);  \
  X(cuDevicePrimaryCtxRelease); \
  X(cuCtxSetCurrent);           \
  X(cuCtxSynchronize);          \
  X(cuLibraryLoadData);         \
  X(cuLibraryGetModule);        \
  X(cuLibraryUnload);           \
  X(cuModuleGetFunction);       \
  X(cuFuncSetAttribute);        \
  X(cuLaunchKernel);            \
  X(cuMemAlloc);                \
  X(cuMemFree);                 \
  X(cuMemcpyHtoD);              \
  X(cuMemcpyDtoH);              \
  X(cuMemcpyDtoDAsync);         \
  X(cuEventCreate);             \
  X(cuEventDestroy);            \
  X(cuEventRecord)

/// The driver's entry points, found at run time so that one binary runs with or without a GPU.
struct CudaDriver {
  /// Throws Unavailable, saying why, if there is no driver or it has no device.
  static const CudaDriver& get();

  /// "CUDA_ERROR_X (what it means)"
  std::string describe(CUresult result) const;

  // NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is being declared.
#define ASSAY_DECLARE(function) decltype(&::function) function = nullptr
  ASSAY_CUDA_FUNCTIONS(ASSAY_DECLARE);
#undef ASSAY_DECLARE

  /// By its first name, which every driver has; newer headers ask for one that older drivers lack.
  CUresult (*event_elapsed_time)(float* milliseconds, CUevent start, CUevent end) = nullptr;
};

}  // namespace assay
