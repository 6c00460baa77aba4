#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/base/finding.h"
#include "core/kernel/plan.h"

namespace assay {

/// A buffer's address or a scalar's bits, for each parameter of a kernel.
using Arguments = std::span<const uint64_t>;

/// A pointer to each argument, for a callee that reads as many low bytes as its parameter has.
std::vector<void*> addresses_of(Arguments arguments);

/// Every allocation starts on such a boundary.
inline constexpr int64_t kDeviceAlignment = 256;

/// One allocation on a device. Offsets are in bytes.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  /// A kernel may be passed this address, or any other within the allocation.
  virtual uint64_t address() const = 0;
  virtual int64_t size() const = 0;

  virtual void write(int64_t offset, std::span<const std::byte> bytes) = 0;
  /// Waits for earlier launches.
  virtual void read(int64_t offset, std::span<std::byte> bytes) const = 0;
  /// The platform's own copy, between two ranges that do not overlap. It is queued as a launch is.
  virtual void copy(int64_t to, int64_t from, int64_t bytes);

  /// Where the memory begins with `copies` stretches of `bytes` each, a multiple of 4: the numbers
  /// of the stretches that differ from the first.
  virtual std::vector<int64_t> find_differing(int64_t bytes, int64_t copies) const;
};

/// Repeats the `period` bytes at `start` until they fill the `bytes` there.
void replicate(DeviceMemory& memory, int64_t period, int64_t bytes, int64_t start = 0);

/// A kernel that is ready to launch on the device that loaded it.
class LoadedKernel {
 public:
  explicit LoadedKernel(const Artifact& artifact);
  explicit LoadedKernel(const KernelCode& code);
  virtual ~LoadedKernel() = default;

  /// May return before the kernel ends. Does nothing if the launch is empty. Throws LaunchError if
  /// the launch is not one that the kernel was compiled for.
  void launch(const Launch& launch, Arguments arguments) const;

  /// A digest of the code that was loaded.
  const std::string& code_digest() const { return code_digest_; }

 private:
  virtual void run(const Launch& launch, Arguments arguments) const = 0;

  size_t argument_count_;
  std::string code_digest_;
  /// The block and the shared memory that code from the kernel IR was compiled for.
  std::optional<Launch> compiled_for_;
};

/// Makes a kernel whose launches call a function.
std::shared_ptr<const LoadedKernel> kernel_that_calls(
    const KernelCode& code, std::function<void(const Launch&, Arguments)> function);

struct Task;
struct Execution;

/// Something that runs kernels: a CPU, a GPU, either of those in a worker, or the simulator. It
/// must outlive its memory and its kernels.
class Device {
 public:
  virtual ~Device() = default;

  /// As `--backend` spells it.
  virtual std::string_view name() const = 0;
  /// The make and model.
  virtual std::string description() const = 0;
  /// The kind of processor that it is, or stands for.
  virtual Processor processor() const = 0;
  virtual bool is_simulated() const { return false; }

  /// Memory for a buffer, holding its constant or its preset if it has one. Throws Unavailable if
  /// there is not that much.
  virtual std::unique_ptr<DeviceMemory> allocate(const BufferDesc& buffer) = 0;

  /// Compiles the code if need be. Throws BuildError.
  virtual std::shared_ptr<const LoadedKernel> load(const KernelCode& code) = 0;

  void launch(const KernelCode& code, const Launch& launch, Arguments arguments) {
    load(code)->launch(launch, arguments);
  }

  /// Puts the task's buffers on the device, calls its host code, and watches all that happens. The
  /// host code may be called several times, and is handed a device that stands in for this one.
  /// Several threads may execute at once. Throws Unavailable if the task cannot be run here.
  virtual Execution execute(const Task& task) = 0;
};

}  // namespace assay
