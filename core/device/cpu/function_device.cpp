#include "core/device/cpu/function_device.h"

#include "core/base/error.h"

namespace assay {
namespace {

class OwnFunction final : public LoadedKernel {
 public:
  OwnFunction(const Artifact& artifact, std::function<void(Arguments)> function)
      : LoadedKernel(artifact), function_(std::move(function)) {}

 private:
  void run(const Launch& /*launch*/, Arguments arguments) const override {
    try {
      function_(arguments);
    } catch (const std::exception& error) {
      throw DeviceError("it threw: {}", error.what());
    }
  }

  std::function<void(Arguments)> function_;
};

class FunctionDevice final : public Hardware {
 public:
  explicit FunctionDevice(std::function<void(Arguments)> function)
      : Hardware(nullptr), function_(std::move(function)) {}

  std::string_view name() const override { return cpu_->name(); }
  std::string description() const override { return cpu_->description(); }
  ArtifactFormat format() const override { return cpu_->format(); }
  int64_t cache_bytes() const override { return cpu_->cache_bytes(); }

  std::unique_ptr<LoadedKernel> load_artifact(const Artifact& artifact) override {
    if (artifact.format != ArtifactFormat::host_library) return cpu_->load_artifact(artifact);
    return std::make_unique<OwnFunction>(artifact, function_);
  }
  std::unique_ptr<DeviceMemory> allocate_bytes(int64_t bytes) override {
    return cpu_->allocate_bytes(bytes);
  }
  double time(const std::function<void()>& enqueue) override { return cpu_->time(enqueue); }

 private:
  std::unique_ptr<Hardware> cpu_ = open_cpu_device();
  std::function<void(Arguments)> function_;
};

}  // namespace

std::unique_ptr<Hardware> open_function_device(std::function<void(Arguments)> function) {
  return std::make_unique<FunctionDevice>(std::move(function));
}

}  // namespace assay
