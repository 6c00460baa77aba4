#pragma once

// What a device is asked to run, and what it saw.

#include <map>

#include "core/device/device.h"

namespace assay {

/// A buffer, and the memory on a device that holds it.
struct DeviceTensor {
  const BufferDesc& desc;
  DeviceMemory& memory;

  uint64_t address() const { return memory.address(); }
};
using DeviceTensors = std::span<const DeviceTensor>;

/// Computes the results among the tensors. It may allocate, launch, read back and launch again. It
/// must do the same whenever it reads the same, and let exceptions pass.
using HostCode = std::function<void(Device&, DeviceTensors)>;

/// One for each of a task's leading buffers. Those that start without contents have empty places.
using Contents = std::span<const HostTensor>;

/// A window of the buffer that has this index.
struct BufferWindow {
  size_t buffer;
  Window window;

  auto operator<=>(const BufferWindow&) const = default;
};

/// A task's first runs each find another kind of garbage in unwritten memory.
inline constexpr int64_t kRunsWithEachGarbage = 3;
/// The runs after those go back to back.
inline constexpr int64_t kRunsToShowRaces = kRunsWithEachGarbage + 32;

struct Task {
  /// The buffers that the host code is given. It allocates any others itself.
  std::vector<BufferDesc> buffers;
  /// They must outlive the task.
  Contents contents;
  HostCode run;
  /// How often hardware runs it, each time from the same contents.
  int64_t runs = 1;
  /// The seconds after which a run counts as hung. The simulator turns them into steps.
  double time_limit = 60;
  /// The compute capability that the simulator stands for, if not its own. Hardware ignores it.
  std::optional<int> capability;
  /// Set if the buffers are too large to pass through the host. Each is then filled by repeating
  /// its contents, and only these windows are read back.
  std::optional<std::vector<BufferWindow>> windows;
  /// With those: the windows of a kernel's arguments that the oracle needs, where the device itself
  /// works those arguments out. They are read before the kernel runs.
  std::vector<BufferWindow> sources;

  /// A task that runs the plan.
  static Task of(Plan plan, Contents contents = {});

  /// What a buffer holds before the run. Null if that is garbage or a preset. Throws InputError if
  /// the contents do not fit the buffer.
  const HostTensor* contents_of(size_t buffer) const;
};

/// Launches the plan's steps. Its first buffers are the tensors, and the others are allocated.
/// `launch` takes the device's place in that, if it is given.
void run_plan(const Plan& plan, Device& device, DeviceTensors tensors,
              const std::function<void(const Step&, Arguments)>& launch = {});

/// A later run of a task whose results differ from the first run's.
struct Deviation {
  std::vector<HostTensor> results;
  /// What was different about the run: "in run 17 of 64 back to back".
  std::string circumstance;
};

struct Execution {
  /// The outputs and accumulators, in the task's order. An unwritten element holds poison().
  std::vector<HostTensor> results;
  /// If this is set, there are no results.
  std::optional<Finding> finding;
  std::vector<Deviation> deviations;
  /// If this is set, the deviations include the runs in which another of those writes lasts.
  std::optional<WriteRace> write_race;
  /// The time of the first run on hardware. In the simulator, the longest block's steps stand in.
  double seconds = 0;
  /// The operations that the simulator ran, each once for a warp.
  int64_t steps = 0;
  /// Why the run can fail but not pass, if that is so. There may then be no results.
  std::string shortfall;
  /// Whether that is because the simulator lacks something that the code has.
  bool is_unsupported = false;
  /// Whether only some blocks ran, or only the start of one. Poison then stands for an element that
  /// is not known.
  bool is_block_sample = false;
  /// For a task with windows: where each result lies. They may be other windows of those shapes.
  std::vector<BufferWindow> windows;
  /// What the task's sources held.
  std::map<BufferWindow, HostTensor> sources;

  /// Adds what a later run of the same task shows, unless this has a finding.
  void take_in(Execution later, const std::string& circumstance);
};

}  // namespace assay
