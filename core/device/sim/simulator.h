#pragma once

#include "core/device/sim/simulated_gpu.h"

namespace assay {

struct SimulatorOptions {
  /// If this is set, a program in the kernel IR is run twice: as it is, and as this PTX.
  PtxCache::Compiler compile_to_ptx;
  /// Whether hardware runs external code after the simulator. An instruction that the simulator
  /// lacks is then a shortfall, rather than Unavailable.
  bool is_screening = false;
  const sim::Architecture* architecture = &sim::Architecture::h100();
  /// As SimulatedGpu takes it.
  FindingListener on_finding;
};

/// The checking interpreter, of the kernel IR and of PTX. It reports what hardware lets pass by
/// luck: stray and misaligned accesses, undefined values, races, divergence, endless loops and
/// launches that a GPU would refuse.
class Simulator final : public SimulatedGpu {
 public:
  explicit Simulator(const SimulatorOptions& options = {})
      : SimulatedGpu(std::make_shared<PtxCache>(options.compile_to_ptx), *options.architecture,
                     options.on_finding),
        is_screening_(options.is_screening) {}

  /// Runs the task on a fresh GPU, in each way that a real one could run it.
  Execution execute(const Task& task) override;

 private:
  const sim::Architecture& architecture_for(const Task& task);
  void follow_other_calls(const Task& task, Execution& first);

  bool is_screening_;
};

}  // namespace assay
