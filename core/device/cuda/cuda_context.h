#pragma once

#include <atomic>

#include "core/device/cuda/cuda_driver.h"

namespace assay {

/// The primary context of the first GPU, and what its failures mean. All work goes to its default
/// stream. Any thread may use it.
class CudaContext {
 public:
  /// Throws Unavailable.
  explicit CudaContext(const CudaDriver& driver);
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;
  ~CudaContext();

  const Gpu& gpu() const { return gpu_; }
  /// For one block.
  int64_t most_shared_bytes() const { return most_shared_bytes_; }

  /// The driver, with this context current on the calling thread.
  const CudaDriver& driver();

  /// Throws Unavailable for a failure of the machine, and DeviceError for one of a kernel.
  void check(CUresult result, std::string_view doing);
  /// For a call whose failure cannot be thrown. A kernel's fault is sticky: every later call fails.
  void note(CUresult result);
  /// Throws Unavailable after such a fault.
  void require_healthy() const;
  /// For all work in all streams. Throws as check() does.
  void wait() { check(driver().cuCtxSynchronize(), "a kernel"); }

 private:
  const CudaDriver& driver_;
  Gpu gpu_;
  int64_t most_shared_bytes_;
  CUdevice device_;
  CUcontext context_ = nullptr;
  std::atomic<CUresult> failure_ = CUDA_SUCCESS;
};

/// Owns a driver handle.
template <class Raw, auto Destroy>
class CudaHandle {
 public:
  explicit CudaHandle(CudaContext& context) : context_(context) {}
  CudaHandle(const CudaHandle&) = delete;
  CudaHandle& operator=(const CudaHandle&) = delete;
  // The driver does not promise to wait for launches that still use it.
  ~CudaHandle() {
    if (raw == Raw{}) return;
    const CudaDriver& driver = context_.driver();
    context_.note(driver.cuCtxSynchronize());
    context_.note((driver.*Destroy)(raw));
  }

  Raw raw{};

 private:
  CudaContext& context_;
};

}  // namespace assay
