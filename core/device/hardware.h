#pragma once

#include <array>
#include <mutex>

#include "core/base/util/memo.h"
#include "core/device/compiler.h"
#include "core/device/task.h"

namespace assay {

/// A real processor, which has a clock. Its members may be called from several threads, and throw
/// DeviceError when it fails.
class Hardware : public Device {
 public:
  /// With no compiler, it runs only external code.
  explicit Hardware(const KernelCompiler* compiler) : compiler_(compiler) {}

  /// The format that the kernel IR is compiled to.
  virtual ArtifactFormat format() const = 0;
  /// The size of the largest cache.
  virtual int64_t cache_bytes() const = 0;

  /// Throws BuildError if the payload is rejected.
  virtual std::unique_ptr<LoadedKernel> load_artifact(const Artifact& artifact) = 0;
  /// Throws Unavailable if there is not that much.
  virtual std::unique_ptr<DeviceMemory> allocate_bytes(int64_t bytes) = 0;

  /// Waits for what `enqueue` launches, and gives the seconds that the device spent on it.
  virtual double time(const std::function<void()>& enqueue) = 0;

  /// Leaves this byte throughout shared memory for the next call of time(). On a GPU the first
  /// blocks find it, and on a CPU all do. It is queued as a launch is.
  virtual void poison_shared_memory(std::byte /*value*/) {}

  /// The lock to hold around a run, where one thread's fault would otherwise surface in another's.
  /// A device that can abandon launches does so after `time_limit` seconds. Throws Unavailable once
  /// a fault has left the device unusable.
  virtual std::unique_lock<std::mutex> reserve(double /*time_limit*/) { return {}; }

  Processor processor() const final { return processor_of(format()); }
  /// The memory has no guard bands, and is aligned whatever the buffer's offset.
  std::unique_ptr<DeviceMemory> allocate(const BufferDesc& buffer) final;
  /// The latest 1,024 kernels stay loaded.
  std::shared_ptr<const LoadedKernel> load(const KernelCode& code) final;
  /// The first three runs each meet another kind of garbage, between guard bands and in shared
  /// memory. Any more runs go back to back.
  Execution execute(const Task& task) final;

  /// At least so many bytes. Allocating on a GPU costs more than running a small case, so memory
  /// that is returned is used again.
  std::unique_ptr<DeviceMemory> borrow_memory(int64_t bytes);
  void return_memory(std::unique_ptr<DeviceMemory> memory);

 protected:
  const KernelCompiler* compiler() const { return compiler_; }
  /// Throws BuildError for an artifact of another format.
  void check_format(const Artifact& artifact) const;
  /// For the destructor of a device whose kernels and memory need its own members.
  void release_all();

 private:
  /// Each thread keeps to one of these, so that its memory stays in that thread's caches.
  struct alignas(64) Spare {
    std::mutex mutex;
    std::unique_ptr<DeviceMemory> memory;
  };

  const KernelCompiler* compiler_;
  Memo<std::string, std::shared_ptr<const LoadedKernel>> kernels_{1024};
  std::array<Spare, 64> spares_;
};

std::unique_ptr<Hardware> open_cpu_device(const KernelCompiler* compiler = nullptr);

/// The first GPU that the driver shows. Throws Unavailable, saying what is missing.
std::unique_ptr<Hardware> open_cuda_device(const KernelCompiler* compiler = nullptr);

/// Either of those, by its name(). Throws Unavailable.
inline std::unique_ptr<Hardware> open_device(std::string_view name,
                                             const KernelCompiler* compiler = nullptr) {
  return name == "cpu" ? open_cpu_device(compiler) : open_cuda_device(compiler);
}

/// How many GPUs the driver shows, which is 0 if there is no driver.
int count_gpus();

/// The first GPU's compute capability, as 90 for sm_90. Throws Unavailable.
int cuda_capability();

/// The first GPU's name: "NVIDIA H100 80GB HBM3". It opens no device. Throws Unavailable.
std::string gpu_model();

}  // namespace assay
