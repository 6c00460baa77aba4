#include "core/device/guarded_device.h"

#include <algorithm>

namespace assay {

/// One buffer's part of an arena.
class GuardedDevice::Memory final : public DeviceMemory {
 public:
  Memory(GuardedDevice& device, const Group& group, size_t slot)
      : device_(device),
        arena_(group.arena),
        start_(group.start + group.layout.start_of(slot)),
        size_(group.layout.buffers()[slot].storage_bytes()) {}

  uint64_t address() const override { return arena_.memory->address() + start_; }
  int64_t size() const override { return size_; }

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    require_within(offset, std::ssize(bytes));
    device_.flush();
    arena_.memory->write(start_ + offset, bytes);
    if (!arena_.image.empty()) std::ranges::copy(bytes, arena_.image.begin() + start_ + offset);
  }

  void read(int64_t offset, std::span<std::byte> bytes) const override {
    require_within(offset, std::ssize(bytes));
    device_.flush();
    arena_.memory->read(start_ + offset, bytes);
  }

 private:
  void require_within(int64_t offset, int64_t bytes) const {
    if (offset < 0 || offset > size_ - bytes)
      throw DeviceError("the host copies {} bytes at byte {} of {}", bytes, offset, size_);
  }

  GuardedDevice& device_;
  Arena& arena_;
  int64_t start_;
  int64_t size_;
};

std::unique_ptr<DeviceMemory> GuardedDevice::allocate(const BufferDesc& buffer) {
  return std::make_unique<Memory>(*this, add_group({buffer}, {}), 0);
}

std::shared_ptr<const LoadedKernel> GuardedDevice::load(const KernelCode& code) {
  // The shared memory that external code declares for itself is not known here.
  const bool is_external = std::holds_alternative<ExternalCode>(code);
  return kernel_that_calls(code, [this, is_external, kernel = hardware_.load(code)](
                                     const Launch& launch, Arguments all) {
    may_use_shared_memory_ = may_use_shared_memory_ || is_external || launch.shared_bytes > 0;
    launches_.emplace_back(
        [=, words = std::vector(all.begin(), all.end())] { kernel->launch(launch, words); });
  });
}

Execution GuardedDevice::execute(const Task& task) {
  is_tiled_ = task.windows.has_value();
  for (size_t slot = 0; slot < task.buffers.size(); ++slot) task.contents_of(slot);
  const Group& own = add_group(task.buffers, task.contents);
  std::deque<Memory> memories;
  std::vector<DeviceTensor> tensors;
  for (const BufferDesc& buffer : task.buffers)
    tensors.push_back({buffer, memories.emplace_back(*this, own, tensors.size())});

  task.run(*this, tensors);
  flush();
  Execution execution = is_tiled_ ? inspect_windows(*task.windows) : inspect_whole();
  execution.seconds = seconds_;
  for (Arena& arena : arenas_) hardware_.return_memory(std::move(arena.memory));
  return execution;
}

GuardedDevice::Group& GuardedDevice::add_group(std::vector<BufferDesc> buffers, Contents contents) {
  FencedLayout layout(std::move(buffers));
  if (is_tiled_) {
    Arena& arena = arenas_.emplace_back(Arena{hardware_.allocate_bytes(layout.bytes())});
    layout.fill_with_tiles(*arena.memory, contents);
    return groups_.emplace_back(Group{std::move(layout), arena, 0});
  }
  if (arenas_.empty() ||
      std::ssize(arenas_.back().image) + layout.bytes() > arenas_.back().memory->size())
    arenas_.push_back({hardware_.borrow_memory(layout.bytes())});
  Arena& arena = arenas_.back();
  const int64_t start = std::ssize(arena.image);
  arena.image.resize(start + layout.bytes());
  layout.draw_image(std::span(arena.image).subspan(start), contents, garbage_);
  return groups_.emplace_back(Group{std::move(layout), arena, start});
}

void GuardedDevice::flush() {
  for (auto& [memory, image, uploaded] : arenas_) {
    if (uploaded == image.size()) continue;
    memory->write(static_cast<int64_t>(uploaded), std::span(image).subspan(uploaded));
    uploaded = image.size();
  }
  if (launches_.empty()) return;
  if (std::exchange(may_use_shared_memory_, false))
    hardware_.poison_shared_memory(byte_of(garbage_));
  seconds_ += hardware_.time([all = std::exchange(launches_, {})] {
    for (const auto& launch : all) launch();
  });
}

Execution GuardedDevice::inspect_whole() {
  std::optional<Execution> own;
  const Arena* downloaded = nullptr;
  std::vector<std::byte> after;
  for (const auto& [layout, arena, start] : groups_) {
    if (std::exchange(downloaded, &arena) != &arena) {
      after.resize(arena.image.size());
      arena.memory->read(0, after);
    }
    Execution execution =
        layout.inspect(std::span(arena.image).subspan(start), std::span(after).subspan(start));
    if (execution.finding) return execution;
    if (!own) own = std::move(execution);
  }
  return std::move(*own);
}

Execution GuardedDevice::inspect_windows(const std::vector<BufferWindow>& windows) const {
  for (const Group& group : groups_) {
    if (auto damage = group.layout.find_damaged_band(*group.arena.memory))
      return {.finding = std::move(damage)};
  }
  Execution execution{.windows = windows};
  const Group& own = groups_.front();
  for (const BufferWindow& window : windows)
    execution.results.push_back(own.layout.read_window(*own.arena.memory, window));
  return execution;
}

}  // namespace assay
