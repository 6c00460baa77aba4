#pragma once

#include <memory>
#include <mutex>

#include "core/runtime/make_artifact.h"

namespace assay {

/// A buffer's address or a scalar's bits, for each parameter.
using Arguments = std::span<const uint64_t>;

/// Every allocation starts on such a boundary.
inline constexpr int64_t kDeviceAlignment = 256;

/// One allocation on a device. Offsets are in bytes.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  virtual uint64_t address() const = 0;
  virtual int64_t size() const = 0;
  virtual void write(int64_t offset, std::span<const std::byte> bytes) = 0;
  /// Waits for earlier launches.
  virtual void read(int64_t offset, std::span<std::byte> bytes) const = 0;
  /// The platform's own copy, between two ranges that do not overlap. Queued as a launch is.
  virtual void copy(int64_t to, int64_t from, int64_t bytes) = 0;
};

/// Repeats the memory's first `period` bytes until they fill its first `bytes`.
void replicate(DeviceMemory& memory, int64_t period, int64_t bytes);

class LoadedKernel {
 public:
  explicit LoadedKernel(const Artifact& artifact)
      : argument_count_(artifact.argument_count()), rule_(artifact.launch) {}
  virtual ~LoadedKernel() = default;

  /// May return before the kernel ends. Does nothing if the launch is empty. Throws LaunchError if
  /// it is not one that the kernel was compiled for.
  void launch(const Launch& launch, Arguments arguments) const;

 private:
  virtual void run(const Launch& launch, Arguments arguments) const = 0;

  size_t argument_count_;
  LaunchRule rule_;
};

/// Hardware that runs artifacts. Its members may be called from several threads, and throw
/// DeviceError when it fails. It must outlive its memory and its kernels.
class Device {
 public:
  virtual ~Device() = default;

  /// As `--backend` spells it.
  virtual std::string_view name() const = 0;
  /// The make and model.
  virtual std::string description() const = 0;
  virtual ArtifactFormat format() const = 0;
  /// The size of the largest cache.
  virtual int64_t cache_bytes() const = 0;
  Processor processor() const {
    return format() == ArtifactFormat::cuda_ptx ? Processor::gpu : Processor::cpu;
  }

  /// Throws BuildError if the payload is rejected.
  virtual std::unique_ptr<LoadedKernel> load(const Artifact& artifact) = 0;
  /// Throws Unavailable if there is not that much.
  virtual std::unique_ptr<DeviceMemory> allocate(int64_t bytes) = 0;
  /// The seconds that the device spends on what `enqueue` launches.
  virtual double time(const std::function<void()>& enqueue) = 0;

  /// Held around a run, where one thread's fault would otherwise surface in another's. Throws
  /// Unavailable once a fault has left the device unusable.
  virtual std::unique_lock<std::mutex> reserve() { return {}; }

 protected:
  /// Throws BuildError for an artifact of another format.
  void check_format(const Artifact& artifact) const;
};

std::unique_ptr<Device> open_cpu_device();

/// The first GPU that the driver shows. Throws Unavailable, saying what is missing.
std::unique_ptr<Device> open_cuda_device();

}  // namespace assay
