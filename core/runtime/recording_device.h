#pragma once

#include "core/runtime/device.h"

namespace assay {

/// Runs nothing, and logs what it is asked to do: for tests of code that loads and launches.
/// Unlike other devices it is for one thread.
class RecordingDevice final : public Device {
 public:
  struct RecordedLaunch {
    std::string entry_name;
    Launch launch;
    std::vector<uint64_t> arguments;
  };

  explicit RecordingDevice(ArtifactFormat format = ArtifactFormat::cuda_ptx) : format_(format) {}

  const std::vector<Artifact>& loads() const { return loads_; }
  const std::vector<RecordedLaunch>& launches() const { return launches_; }

  std::string_view name() const override { return "recording"; }
  std::string description() const override { return "a log of loads and launches"; }
  ArtifactFormat format() const override { return format_; }
  int64_t cache_bytes() const override { return 0; }
  std::unique_ptr<LoadedKernel> load(const Artifact& artifact) override;
  std::unique_ptr<DeviceMemory> allocate(int64_t bytes) override;
  /// Gives 0.
  double time(const std::function<void()>& enqueue) override;

 private:
  ArtifactFormat format_;
  std::vector<Artifact> loads_;
  std::vector<RecordedLaunch> launches_;
};

}  // namespace assay
