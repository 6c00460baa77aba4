// A thread's last error, and the names of errors.

#include <algorithm>
#include <utility>

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

struct Names {
  Status status;
  const char* of_runtime;
  const char* of_driver;
  const char* text;
};

// Programs print these and scripts search for them, so they are spelled as CUDA does.
constexpr auto kNames = std::to_array<Names>({
    {Status::success, "cudaSuccess", "CUDA_SUCCESS", "no error"},
    {Status::invalid_value, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE",
     "invalid argument"},
    {Status::out_of_memory, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY",
     "out of memory"},
    {Status::invalid_configuration, "cudaErrorInvalidConfiguration", nullptr,
     "invalid configuration argument"},
    {Status::invalid_pitch, "cudaErrorInvalidPitchValue", nullptr, "invalid pitch argument"},
    {Status::invalid_symbol, "cudaErrorInvalidSymbol", nullptr, "invalid device symbol"},
    {Status::invalid_direction, "cudaErrorInvalidMemcpyDirection", nullptr,
     "invalid copy direction for memcpy"},
    {Status::invalid_function, "cudaErrorInvalidDeviceFunction", nullptr,
     "invalid device function"},
    {Status::invalid_device, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE",
     "invalid device ordinal"},
    {Status::invalid_handle, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE",
     "invalid resource handle"},
    {Status::illegal_state, "cudaErrorIllegalState", "CUDA_ERROR_ILLEGAL_STATE",
     "the operation cannot be performed in the present state"},
    {Status::not_found, "cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND",
     "named symbol not found"},
    {Status::not_ready, "cudaErrorNotReady", "CUDA_ERROR_NOT_READY", "device not ready"},
    {Status::illegal_address, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS",
     "an illegal memory access was encountered"},
    {Status::out_of_resources, "cudaErrorLaunchOutOfResources",
     "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"},
    {Status::assertion, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    {Status::already_registered, "cudaErrorHostMemoryAlreadyRegistered", nullptr,
     "part or all of the requested memory range is already mapped"},
    {Status::not_registered, "cudaErrorHostMemoryNotRegistered", nullptr,
     "pointer does not correspond to a registered memory region"},
    {Status::misaligned_address, "cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS",
     "misaligned address"},
    {Status::launch_failure, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED",
     "unspecified launch failure"},
    {Status::cooperative_too_large, "cudaErrorCooperativeLaunchTooLarge",
     "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch"},
    {Status::not_permitted, "cudaErrorNotPermitted", "CUDA_ERROR_NOT_PERMITTED",
     "operation not permitted"},
    {Status::not_supported, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED",
     "operation not supported"},
    {Status::invalid_cluster_size, "cudaErrorInvalidClusterSize", "CUDA_ERROR_INVALID_CLUSTER_SIZE",
     "a kernel launch error has occurred due to cluster misconfiguration"},
    {Status::capture_unsupported, "cudaErrorStreamCaptureUnsupported", nullptr,
     "operation not permitted when stream is capturing"},
    {Status::capture_unjoined, "cudaErrorStreamCaptureUnjoined", nullptr,
     "capturing stream has unjoined work"},
    {Status::capture_implicit, "cudaErrorStreamCaptureImplicit", nullptr,
     "operation would make the legacy stream depend on a capturing blocking stream"},
});

const char* name_of(Status status, const char* Names::* which) {
  const auto* found = std::ranges::find(kNames, status, &Names::status);
  return found != kNames.end() && found->*which ? found->*which : "unrecognized error code";
}

}  // namespace

ASSAY_EXPORT Status cudaGetLastError() { return std::exchange(last_error(), Status::success); }
ASSAY_EXPORT Status cudaPeekAtLastError() { return last_error(); }
ASSAY_EXPORT const char* cudaGetErrorName(Status status) {
  return name_of(status, &Names::of_runtime);
}
ASSAY_EXPORT const char* cudaGetErrorString(Status status) { return name_of(status, &Names::text); }

ASSAY_EXPORT Status cuGetErrorName(Status status, const char** name) {
  return give(name, name_of(status, &Names::of_driver));
}
ASSAY_EXPORT Status cuGetErrorString(Status status, const char** text) {
  return give(text, name_of(status, &Names::text));
}

}  // namespace assay::cudart
