#pragma once

#include "properties/subjects/subject.h"
#include "python/engine/harness.h"

namespace assay::python {

/// A device that PyTorch drives. Memory and launches are then the business of the subject's own
/// host code, so this takes only whole calls of that.
class TorchDevice final : public Device {
 public:
  /// The harness must outlive it.
  TorchDevice(std::string name, std::string description, Harness& harness)
      : name_(std::move(name)), description_(std::move(description)), harness_(harness) {}

  std::string_view name() const override { return name_; }
  std::string description() const override { return description_; }
  Processor processor() const override { return name_ == "cpu" ? Processor::cpu : Processor::gpu; }
  bool is_simulated() const override { return name_ == "sim"; }
  std::unique_ptr<DeviceMemory> allocate(const BufferDesc& buffer) override;
  std::shared_ptr<const LoadedKernel> load(const KernelCode& code) override;
  Execution execute(const Task& task) override;

  /// For the host code of the task that is being executed.
  void call(const Subject& subject, const Case& test);

 private:
  std::string name_;
  std::string description_;
  Harness& harness_;
  const Task* task_ = nullptr;
  Execution execution_;
};

/// A Python function. It runs only on a TorchDevice.
class PythonSubject final : public Subject {
 public:
  PythonSubject(SubjectInfo info, std::shared_ptr<const Reference> reference,
                std::shared_ptr<const Domain> domain, Usage usage, Contract contract)
      : Subject(std::move(info), std::move(reference), std::move(domain), std::move(usage)),
        contract_(contract) {}

  /// How a Python function is run on that device.
  static Usage usage_on(const Device& device);

  void run(const Case& test, Device& device, DeviceTensors tensors) const override;
  KernelContract contract(const Case& /*test*/) const override { return {contract_}; }

 private:
  Contract contract_;
};

}  // namespace assay::python
