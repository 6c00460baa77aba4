#include "core/runtime/device.h"

#include "core/base/error.h"

namespace assay {

void replicate(DeviceMemory& memory, int64_t period, int64_t bytes) {
  for (int64_t filled = period; filled < bytes; filled *= 2)
    memory.copy(filled, 0, std::min(filled, bytes - filled));
}

void LoadedKernel::launch(const Launch& launch, Arguments arguments) const {
  if (arguments.size() != argument_count_) {
    throw LaunchError("the kernel takes {} arguments, not {}", argument_count_, arguments.size());
  }
  if (launch.block != rule_.block || launch.shared_bytes < rule_.shared_bytes) {
    throw LaunchError("the kernel was compiled for block {} with {} shared bytes, not {} with {}",
                      to_string(rule_.block), rule_.shared_bytes, to_string(launch.block),
                      launch.shared_bytes);
  }
  if (launch.is_empty()) return;
  check_launch(launch);
  run(launch, arguments);
}

void Device::check_format(const Artifact& artifact) const {
  if (artifact.format != format()) {
    throw BuildError("{} cannot load {}, which is {}", name(), artifact.target,
                     name_of(artifact.format));
  }
}

}  // namespace assay
