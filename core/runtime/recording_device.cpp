#include "core/runtime/recording_device.h"

#include "core/base/error.h"
#include "core/runtime/host_memory.h"

namespace assay {
namespace {

using Log = std::vector<RecordingDevice::RecordedLaunch>;

class RecordedKernel final : public LoadedKernel {
 public:
  RecordedKernel(const Artifact& artifact, Log& log)
      : LoadedKernel(artifact), entry_name_(artifact.entry_name), log_(log) {}

 private:
  void run(const Launch& launch, Arguments arguments) const override {
    log_.push_back({entry_name_, launch, {arguments.begin(), arguments.end()}});
  }

  std::string entry_name_;
  Log& log_;
};

}  // namespace

std::unique_ptr<LoadedKernel> RecordingDevice::load(const Artifact& artifact) {
  check_format(artifact);
  loads_.push_back(artifact);
  return std::make_unique<RecordedKernel>(artifact, launches_);
}

std::unique_ptr<DeviceMemory> RecordingDevice::allocate(int64_t bytes) {
  return allocate_on_host(bytes);
}

double RecordingDevice::time(const std::function<void()>& enqueue) {
  enqueue();
  return 0;
}

}  // namespace assay
