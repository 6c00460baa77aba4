#include "core/device/cuda/cuda_context.h"

#include <algorithm>

#include "core/base/error.h"

namespace assay {
namespace {

constexpr int kOldestCapability = 75;

/// A right kernel can meet these. A launch times out where a display's watchdog stops whatever runs
/// for a few seconds.
constexpr std::array kMachineFailures{CUDA_ERROR_DEVICE_UNAVAILABLE,
                                      CUDA_ERROR_DEVICE_NOT_LICENSED,
                                      CUDA_ERROR_NO_DEVICE,
                                      CUDA_ERROR_ECC_UNCORRECTABLE,
                                      CUDA_ERROR_NVLINK_UNCORRECTABLE,
                                      CUDA_ERROR_OPERATING_SYSTEM,
                                      CUDA_ERROR_LAUNCH_TIMEOUT,
                                      CUDA_ERROR_TIMEOUT,
                                      CUDA_ERROR_EXTERNAL_DEVICE,
                                      CUDA_ERROR_SYSTEM_NOT_READY,
                                      CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
                                      CUDA_ERROR_MPS_CONNECTION_FAILED,
                                      CUDA_ERROR_MPS_RPC_FAILURE,
                                      CUDA_ERROR_MPS_SERVER_NOT_READY,
                                      CUDA_ERROR_MPS_CLIENT_TERMINATED};
/// CUDA_ERROR_CONTAINED, a hardware error that the GPU has contained. Headers before 12.8 lack it.
constexpr int kContainedError = 226;

}  // namespace

CudaContext::CudaContext(const CudaDriver& driver)
    : driver_(driver),
      gpu_(driver.gpu()),
      most_shared_bytes_(driver.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)),
      device_(driver.device()) {
  if (gpu_.capability < kOldestCapability) {
    throw Unavailable("{} is sm_{}; assay needs sm_{} or later", gpu_.model, gpu_.capability,
                      kOldestCapability);
  }
  driver.require(driver.cuDevicePrimaryCtxRetain(&context_, device_));
}

CudaContext::~CudaContext() { driver_.cuDevicePrimaryCtxRelease(device_); }

const CudaDriver& CudaContext::driver() {
  note(driver_.cuCtxSetCurrent(context_));
  return driver_;
}

void CudaContext::check(CUresult result, std::string_view doing) {
  if (result == CUDA_SUCCESS) return;
  note(result);
  const std::string message = fmt::format("{} failed: {}", doing, driver_.describe(result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw Unavailable("{}", message);
  if (std::ranges::count(kMachineFailures, result) > 0 || result == kContainedError)
    throw DeviceLost("{}", message);
  if (result == CUDA_ERROR_MISALIGNED_ADDRESS) throw AlignmentError("{}", message);
  throw DeviceError("{}", message);
}

void CudaContext::note(CUresult result) {
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY) return;
  CUresult none = CUDA_SUCCESS;
  failure_.compare_exchange_strong(none, result);
}

void CudaContext::require_healthy() const {
  if (failure_ == CUDA_SUCCESS) return;
  throw Unavailable("the GPU is unusable in this process after {}", driver_.describe(failure_));
}

}  // namespace assay
