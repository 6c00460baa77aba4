#pragma once

#include <deque>

#include "core/device/fenced_layout.h"
#include "core/device/hardware.h"

namespace assay {

/// Stands in for hardware during one run of a task, for which that hardware is reserved. Each
/// buffer gets guard bands and starts as garbage. Transfers and launches wait until the host needs
/// their results, so that a small run costs one upload and one download.
class GuardedDevice final : public Device {
 public:
  GuardedDevice(Hardware& hardware, Garbage garbage) : hardware_(hardware), garbage_(garbage) {}

  std::string_view name() const override { return hardware_.name(); }
  std::string description() const override { return hardware_.description(); }
  Processor processor() const override { return hardware_.processor(); }
  std::unique_ptr<DeviceMemory> allocate(const BufferDesc& buffer) override;
  std::shared_ptr<const LoadedKernel> load(const KernelCode& code) override;
  /// Runs the task once. A failure of the hardware is thrown.
  Execution execute(const Task& task) override;

 private:
  class Memory;

  /// One allocation on the hardware.
  struct Arena {
    std::unique_ptr<DeviceMemory> memory;
    /// What the host has put in it. This stays empty where the contents are made on the device.
    std::vector<std::byte> image;
    size_t uploaded = 0;
  };

  /// Buffers that were allocated together, and where in an arena they start.
  struct Group {
    FencedLayout layout;
    Arena& arena;
    int64_t start;
  };

  Group& add_group(std::vector<BufferDesc> buffers, Contents contents);
  /// Runs all that is waiting.
  void flush();
  Execution inspect_whole();
  Execution inspect_windows(const std::vector<BufferWindow>& windows) const;

  Hardware& hardware_;
  Garbage garbage_;
  /// Whether the buffers are too large for the host, and so are filled by repeating tiles.
  bool is_tiled_ = false;
  std::deque<Arena> arenas_;
  /// The first has the task's own buffers.
  std::deque<Group> groups_;
  std::vector<std::function<void()>> launches_;
  bool may_use_shared_memory_ = false;
  double seconds_ = 0;
};

}  // namespace assay
