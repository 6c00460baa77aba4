// Runs a plan whose buffers exist only on the device.

#include <algorithm>

#include "core/base/error.h"
#include "core/runtime/device_backend.h"

namespace assay {
namespace {

void repeat_into(DeviceMemory& memory, int64_t begin, int64_t end,
                 std::span<const std::byte> tile) {
  if (begin == end) return;
  memory.write(begin, tile.first(std::min<size_t>(tile.size(), end - begin)));
  replicate(memory, std::ssize(tile), end - begin, begin);
}

/// The offset of the first byte in the range that is no longer that of the repeated tile.
std::optional<int64_t> first_change(const DeviceMemory& memory, int64_t begin, int64_t end,
                                    std::span<const std::byte> tile) {
  std::vector<std::byte> found(end - begin);
  memory.read(begin, found);
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != tile[i % tile.size()]) return begin + static_cast<int64_t>(i);
  }
  return std::nullopt;
}

HostTensor poison_tile(const PlanBuffer& buffer) {
  HostTensor tile(buffer.dtype, {4096});
  fill_elements(tile.bytes(), poison_around(buffer));
  return tile;
}

}  // namespace

Execution DeviceBackend::sample(const Plan& plan, Contents tiles,
                                const std::vector<Window>& windows) {
  try {
    const LoadedPlan loaded = load(plan);
    const auto reservation = device_->reserve(plan.time_limit);
    const std::unique_ptr<DeviceMemory> memory = device_->allocate(loaded.layout.bytes());
    for (size_t slot = 0; slot < plan.buffers.size(); ++slot) {
      const PlanBuffer& buffer = plan.buffers[slot];
      const auto [first_band, start, end, last_band] = loaded.layout.place_of(slot);
      const HostTensor garbage = poison_tile(buffer);
      repeat_into(*memory, first_band, start, garbage.bytes());
      repeat_into(*memory, start, end, (has_contents(buffer.role) ? tiles[slot] : garbage).bytes());
      repeat_into(*memory, end, last_band, garbage.bytes());
    }
    device_->soil_shared_memory(byte_of(Garbage::poison));
    Execution execution{.seconds = device_->time([&] { loaded.launch(memory->address()); })};

    for (size_t slot = 0; slot < plan.buffers.size(); ++slot) {
      const auto [first_band, start, end, last_band] = loaded.layout.place_of(slot);
      const HostTensor garbage = poison_tile(plan.buffers[slot]);
      std::optional<int64_t> changed = first_change(*memory, end, last_band, garbage.bytes());
      if (!changed) changed = first_change(*memory, first_band, start, garbage.bytes());
      if (changed) return {.finding = loaded.layout.stray_write(slot, *changed)};
    }
    execution.windows = windows;
    const PlanBuffer& result = plan.buffers.front();
    const int64_t width = size_of(result.dtype);
    for (const Window& window : windows) {
      HostTensor& part = execution.results.emplace_back(result.dtype, window.shape);
      window.for_each_stretch(result.shape, [&](int64_t from, int64_t to, int64_t length) {
        memory->read(loaded.layout.start_of(0) + from * width,
                     part.bytes().subspan(to * width, length * width));
      });
    }
    return execution;
  } catch (const Error& error) {
    return {.finding = finding_from(error)};
  }
}

}  // namespace assay
