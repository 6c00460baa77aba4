#include "core/runtime/device.h"

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/runtime/gpu.h"

namespace assay {

std::vector<void*> addresses_of(Arguments arguments) {
  std::vector<void*> addresses;
  for (const uint64_t& argument : arguments) addresses.push_back(const_cast<uint64_t*>(&argument));
  return addresses;
}

void replicate(DeviceMemory& memory, int64_t period, int64_t bytes, int64_t start) {
  for (int64_t filled = period; filled < bytes; filled *= 2)
    memory.copy(start + filled, start, std::min(filled, bytes - filled));
}

LoadedKernel::LoadedKernel(const Artifact& artifact)
    : argument_count_(artifact.argument_count()),
      code_digest_(is_outside(artifact.format) ? artifact.fingerprint : digest(artifact.payload)) {
  if (!is_outside(artifact.format)) rule_ = artifact.launch;
}

void LoadedKernel::launch(const Launch& launch, Arguments arguments) const {
  if (arguments.size() != argument_count_) {
    throw LaunchError("the kernel takes {} arguments, not {}", argument_count_, arguments.size());
  }
  if (rule_ && (launch.block != rule_->block || launch.shared_bytes < rule_->shared_bytes)) {
    throw LaunchError("the kernel was compiled for block {} with {} shared bytes, not {} with {}",
                      to_string(rule_->block), rule_->shared_bytes, to_string(launch.block),
                      launch.shared_bytes);
  }
  if (launch.is_empty()) return;
  check_launch(launch);
  run(launch, arguments);
}

void Device::check_format(const Artifact& artifact) const {
  if (is_outside(artifact.format) ? processor_of(artifact.format) != processor()
                                  : artifact.format != format()) {
    throw BuildError("{} cannot load {}, which is {}", name(), artifact.target,
                     name_of(artifact.format));
  }
}

std::string gpu_model() { return first_gpu().model; }

int cuda_capability() { return first_gpu().capability; }

}  // namespace assay
