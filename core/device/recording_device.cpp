#include "core/device/recording_device.h"

#include "core/base/error.h"
#include "core/sim/addresses.h"

namespace assay {
namespace {

class NoContents : public Unavailable {
 public:
  NoContents() : Unavailable("a recording has no memory to read or write") {}
};

class RecordedMemory final : public DeviceMemory {
 public:
  RecordedMemory(size_t slot, int64_t size) : slot_(slot), size_(size) {}

  uint64_t address() const override { return sim::far_address(slot_); }
  int64_t size() const override { return size_; }
  void write(int64_t /*offset*/, std::span<const std::byte> /*bytes*/) override {
    throw NoContents();
  }
  void read(int64_t /*offset*/, std::span<std::byte> /*bytes*/) const override {
    throw NoContents();
  }

 private:
  size_t slot_;
  int64_t size_;
};

}  // namespace

std::unique_ptr<DeviceMemory> RecordingDevice::allocate(const BufferDesc& buffer) {
  plan_.buffers.push_back(buffer);
  return std::make_unique<RecordedMemory>(plan_.buffers.size() - 1, buffer.storage_bytes());
}

std::shared_ptr<const LoadedKernel> RecordingDevice::load(const KernelCode& code) {
  loads_.push_back(code);
  return kernel_that_calls(code, [this, code](const Launch& launch, Arguments arguments) {
    add_step(code, launch, arguments);
  });
}

void RecordingDevice::add_step(const KernelCode& code, const Launch& launch, Arguments arguments) {
  Step& step = plan_.steps.emplace_back(Step{code, launch});
  for (size_t i = 0; const ir::Parameter& parameter : parameters_of(code)) {
    const uint64_t word = arguments[i++];
    const size_t slot = sim::far_slot(word);
    if (parameter.is_buffer && slot < plan_.buffers.size()) {
      step.arguments.emplace_back(
          BufferSlot{slot, static_cast<int64_t>(word - sim::far_address(slot))});
    } else {
      step.arguments.emplace_back(Scalar{parameter.is_buffer ? DType::i64 : parameter.dtype, word});
    }
  }
}

Execution RecordingDevice::execute(const Task& task) {
  std::vector<std::unique_ptr<DeviceMemory>> memories;
  for (const BufferDesc& buffer : task.buffers) memories.push_back(allocate(buffer));
  std::vector<DeviceTensor> tensors;
  for (const BufferDesc& buffer : task.buffers)
    tensors.push_back({buffer, *memories[buffer.overwrites.value_or(tensors.size())]});
  try {
    task.run(*this, tensors);
    return {};
  } catch (const NoContents& error) {
    return {.shortfall = error.what()};
  }
}

Recording record(const Task& task) {
  RecordingDevice device;
  const bool is_complete = device.execute(task).shortfall.empty();
  return {std::move(device).plan(), is_complete};
}

}  // namespace assay
