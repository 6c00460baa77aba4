#include "core/device/task.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"

namespace assay {

Task Task::of(Plan plan, Contents contents) {
  std::vector<BufferDesc> buffers = plan.buffers;
  return {std::move(buffers), contents,
          [own = std::move(plan)](Device& device, DeviceTensors tensors) {
            run_plan(own, device, tensors);
          }};
}

const HostTensor* Task::contents_of(size_t buffer) const {
  const BufferDesc& desc = buffers.at(buffer);
  if (desc.constant || !has_contents(desc.role)) return desc.constant.get();
  if (buffer >= contents.size() || contents[buffer].dtype() != desc.dtype ||
      (!windows && contents[buffer].shape() != desc.shape)) {
    throw InputError("'{}' needs contents of {}{}", desc.name, name_of(desc.dtype), desc.shape);
  }
  return &contents[buffer];
}

void run_plan(const Plan& plan, Device& device, DeviceTensors tensors,
              const std::function<void(const Step&, Arguments)>& launch) {
  std::vector<uint64_t> addresses;
  for (const DeviceTensor& tensor : tensors) addresses.push_back(tensor.address());
  std::vector<std::unique_ptr<DeviceMemory>> own;
  for (const BufferDesc& buffer : std::span(plan.buffers).subspan(tensors.size()))
    addresses.push_back(own.emplace_back(device.allocate(buffer))->address());
  for (const Step& step : plan.steps) {
    const std::vector<uint64_t> words = step.words([&](size_t slot) { return addresses[slot]; });
    launch ? launch(step, words) : device.launch(step.code, step.launch, words);
  }
}

void Execution::take_in(Execution later, const std::string& circumstance) {
  if (finding) return;
  if (later.finding) {
    later.finding->message += ", " + circumstance;
    *this = std::move(later);
    return;
  }
  if (later.write_race && (!write_race || later.write_race->is_gross))
    write_race = std::move(later.write_race);
  if (later.results != results) deviations.push_back({std::move(later.results), circumstance});
  for (Deviation& deviation : later.deviations)
    deviations.push_back(
        {std::move(deviation.results), circumstance + ", " + deviation.circumstance});
}

}  // namespace assay
