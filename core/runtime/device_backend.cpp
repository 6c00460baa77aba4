#include "core/runtime/device_backend.h"

#include "core/base/error.h"
#include "core/runtime/fenced_layout.h"

namespace assay {
namespace {

/// Holds nearly every generated case. Larger allocations are not kept.
constexpr int64_t kSpareBytes = int64_t{4} << 20;

}  // namespace

Execution DeviceBackend::execute(const Plan& plan, Contents contents) {
  try {
    std::vector<std::shared_ptr<const LoadedKernel>> kernels;
    for (const Step& step : plan.steps) kernels.push_back(kernel_for(step.program));
    const FencedLayout layout(plan);
    const std::vector<std::byte> before = layout.initial_image(contents);
    std::vector<std::byte> after(before.size());
    {
      const auto reservation = device_->reserve();
      std::unique_ptr<DeviceMemory> memory = borrow_memory(layout.bytes());
      memory->write(0, before);
      for (size_t i = 0; i < kernels.size(); ++i) {
        kernels[i]->launch(plan.steps[i].launch,
                           layout.arguments(plan.steps[i], memory->address()));
      }
      memory->read(0, after);
      return_memory(std::move(memory));
    }
    return layout.inspect(before, after);
  } catch (const Error& error) {
    return {.finding = finding_from(error)};
  }
}

std::shared_ptr<const LoadedKernel> DeviceBackend::kernel_for(const Program& program) {
  return kernels_.get(program.fingerprint(),
                      [&] { return device_->load(make_artifact(program, device_->format())); });
}

std::unique_ptr<DeviceMemory> DeviceBackend::borrow_memory(int64_t bytes) {
  const std::scoped_lock lock(spare_mutex_);
  if (bytes > kSpareBytes || spare_memory_.empty())
    return device_->allocate(std::max(bytes, kSpareBytes));
  std::unique_ptr<DeviceMemory> memory = std::move(spare_memory_.back());
  spare_memory_.pop_back();
  return memory;
}

void DeviceBackend::return_memory(std::unique_ptr<DeviceMemory> memory) {
  const std::scoped_lock lock(spare_mutex_);
  if (memory->size() == kSpareBytes) spare_memory_.push_back(std::move(memory));
}

}  // namespace assay
