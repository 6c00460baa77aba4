#include "core/device/device.h"

#include <algorithm>

#include <cstring>
#include "core/base/error.h"
#include "core/base/util/hash.h"

namespace assay {
namespace {

class CallingKernel final : public LoadedKernel {
 public:
  CallingKernel(const KernelCode& code, std::function<void(const Launch&, Arguments)> function)
      : LoadedKernel(code), function_(std::move(function)) {}

 private:
  void run(const Launch& launch, Arguments arguments) const override {
    function_(launch, arguments);
  }

  std::function<void(const Launch&, Arguments)> function_;
};

}  // namespace

std::vector<void*> addresses_of(Arguments arguments) {
  std::vector<void*> addresses;
  for (const uint64_t& argument : arguments) addresses.push_back(const_cast<uint64_t*>(&argument));
  return addresses;
}

void DeviceMemory::copy(int64_t to, int64_t from, int64_t bytes) {
  std::vector<std::byte> moved(bytes);
  read(from, moved);
  write(to, moved);
}

std::vector<int64_t> DeviceMemory::find_differing(int64_t bytes, int64_t copies) const {
  std::vector<std::byte> first(bytes);
  std::vector<std::byte> other(bytes);
  read(0, first);
  std::vector<int64_t> differing;
  for (int64_t copy = 1; copy < copies; ++copy) {
    read(copy * bytes, other);
    if (std::memcmp(other.data(), first.data(), first.size()) != 0) differing.push_back(copy);
  }
  return differing;
}

void replicate(DeviceMemory& memory, int64_t period, int64_t bytes, int64_t start) {
  for (int64_t filled = period; filled < bytes; filled *= 2)
    memory.copy(start + filled, start, std::min(filled, bytes - filled));
}

LoadedKernel::LoadedKernel(const Artifact& artifact)
    : argument_count_(artifact.argument_count()),
      code_digest_(is_external(artifact.format) ? artifact.fingerprint : digest(artifact.payload)) {
  if (!is_external(artifact.format))
    compiled_for_ = {{}, artifact.launch.block, artifact.launch.shared_bytes};
}

LoadedKernel::LoadedKernel(const KernelCode& code)
    : argument_count_(parameters_of(code).size()), code_digest_(fingerprint_of(code)) {
  if (const auto* program = std::get_if<Program>(&code))
    compiled_for_ = {{}, program->kernel().launch.block, program->kernel().launch.shared_bytes};
}

void LoadedKernel::launch(const Launch& launch, Arguments arguments) const {
  if (arguments.size() != argument_count_) {
    throw LaunchError("the kernel takes {} arguments, not {}", argument_count_, arguments.size());
  }
  if (compiled_for_ &&
      (launch.block != compiled_for_->block || launch.shared_bytes < compiled_for_->shared_bytes)) {
    throw LaunchError("the kernel was compiled for block {} with {} shared bytes, not {} with {}",
                      to_string(compiled_for_->block), compiled_for_->shared_bytes,
                      to_string(launch.block), launch.shared_bytes);
  }
  if (launch.is_empty()) return;
  check_launch(launch);
  run(launch, arguments);
}

std::shared_ptr<const LoadedKernel> kernel_that_calls(
    const KernelCode& code, std::function<void(const Launch&, Arguments)> function) {
  return std::make_shared<CallingKernel>(code, std::move(function));
}

}  // namespace assay
