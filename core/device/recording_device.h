#pragma once

#include "core/device/task.h"

namespace assay {

/// Runs nothing, and writes down what it is asked to allocate, load and launch. It is for one
/// thread.
class RecordingDevice final : public Device {
 public:
  /// The kernels that were loaded, in order.
  const std::vector<KernelCode>& loads() const { return loads_; }
  /// The allocations and the launches, as a plan that does the same.
  const Plan& plan() const& { return plan_; }
  Plan plan() && { return std::move(plan_); }

  std::string_view name() const override { return "recording"; }
  std::string description() const override { return "a log of loads and launches"; }
  Processor processor() const override { return Processor::gpu; }
  /// The memory has an address, and no contents. To read or write it throws Unavailable.
  std::unique_ptr<DeviceMemory> allocate(const BufferDesc& buffer) override;
  std::shared_ptr<const LoadedKernel> load(const KernelCode& code) override;
  /// Gives no results. It stops with a shortfall where the host code first reads or writes memory.
  Execution execute(const Task& task) override;

 private:
  void add_step(const KernelCode& code, const Launch& launch, Arguments arguments);

  std::vector<KernelCode> loads_;
  Plan plan_;
};

/// What a task does, as far as that can be known without running a kernel.
struct Recording {
  Plan plan;
  /// Whether the plan is all that the task does.
  bool is_complete = false;
};

/// Throws what the host code does: BuildError or LaunchError.
Recording record(const Task& task);

}  // namespace assay
