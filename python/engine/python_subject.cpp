#include "python/engine/python_subject.h"

#include <utility>

namespace assay::python {

std::unique_ptr<DeviceMemory> TorchDevice::allocate(const BufferDesc& /*buffer*/) {
  throw Unavailable("only PyTorch allocates on this device");
}

std::shared_ptr<const LoadedKernel> TorchDevice::load(const KernelCode& /*code*/) {
  throw Unavailable("only PyTorch launches on this device");
}

Execution TorchDevice::execute(const Task& task) {
  task_ = &task;
  task.run(*this, {});
  return std::exchange(execution_, {});
}

void TorchDevice::call(const Subject& subject, const Case& test) {
  execution_ = harness_.run({&subject.op(),
                             subject.dtype(),
                             test.sizes,
                             test.scalars,
                             {task_->contents.begin(), task_->contents.end()}},
                            *task_);
}

Usage PythonSubject::usage_on(const Device& device) {
  Usage usage = Usage::of_compiled_code(device.processor());
  usage.can_be_simulated = device.is_simulated();
  usage.needs_isolation = device.processor() == Processor::gpu;
  usage.is_tied_to_thread = true;
  usage.can_be_rehearsed = false;
  usage.has_own_launches = device.is_simulated();
  usage.may_be_shifted = false;
  usage.samples_drawn_cases = true;
  // New sizes cost a trace, and often a compile.
  usage.cases_per_shape = 4;
  return usage;
}

// A recording learns nothing of it, since its launches are not known until it runs.
void PythonSubject::run(const Case& test, Device& device, DeviceTensors /*tensors*/) const {
  if (auto* torch = dynamic_cast<TorchDevice*>(&device)) torch->call(*this, test);
}

}  // namespace assay::python
