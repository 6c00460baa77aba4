#pragma once

#include "core/base/memo.h"
#include "core/kernel/backend.h"
#include "core/runtime/device.h"

namespace assay {

/// Runs plans on a device, fenced as FencedLayout describes.
class DeviceBackend final : public Backend {
 public:
  explicit DeviceBackend(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  Device& device() const { return *device_; }
  std::string_view name() const override { return device_->name(); }
  Execution execute(const Plan& plan, Contents contents) override;

  /// Compiles and loads the program, unless one with its fingerprint still is. Throws BuildError.
  std::shared_ptr<const LoadedKernel> kernel_for(const Program& program);

 private:
  /// Allocating on a GPU costs more than running a small case, so memory is reused.
  std::unique_ptr<DeviceMemory> borrow_memory(int64_t bytes);
  void return_memory(std::unique_ptr<DeviceMemory> memory);

  std::unique_ptr<Device> device_;
  Memo<std::string, std::shared_ptr<const LoadedKernel>> kernels_{1024};
  std::mutex spare_mutex_;
  std::vector<std::unique_ptr<DeviceMemory>> spare_memory_;
};

}  // namespace assay
