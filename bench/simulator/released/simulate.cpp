// What stands for ../simulate.cpp when the benchmark is built in commit cb14524.

#include "bench/simulator/simulate.h"

#include <fmt/format.h>

#include "core/runtime/nvrtc.h"
#include "core/sim/ptx/grid.h"
#include "core/sim/ptx/launch.h"
#include "core/sim/ptx/plan_runner.h"

namespace assay {

std::function<Simulated(const Workload&)> simulator_for(const std::string& source,
                                                        const std::string& kernel) {
  const std::string text = compile_cuda({"kernels.cu", source, kernel}).ptx;
  return [code = ptx::Kernel::from(text, "kernels.ptx", kernel).plain](const Workload& work) {
    Plan plan;
    Step step{OutsideCode(), {{work.grid[0], work.grid[1]}, {work.block[0], work.block[1]}}};
    BufferRole role = work.updates ? BufferRole::accumulator : BufferRole::output;
    for (const HostTensor& buffer : work.buffers) {
      step.arguments.emplace_back(BufferSlot{plan.buffers.size()});
      plan.buffers.push_back(
          {fmt::format("buffer{}", plan.buffers.size()), buffer.dtype(), buffer.shape(), role});
      role = BufferRole::input;
    }
    for (const int size : work.sizes)
      step.arguments.emplace_back(Scalar::from_integer(DType::i32, size));
    sim::Machine machine(plan, ptx::grain_of(code, sim::Space::global));
    machine.load(work.buffers);
    const auto start = std::chrono::steady_clock::now();
    const ptx::LaunchRecord record =
        ptx::run_launch(code, step, machine, {INT32_MAX, INT64_MAX / 2});
    const auto end = std::chrono::steady_clock::now();
    machine.check_results();
    return Simulated{std::move(machine.results().front()), record.instructions, end - start};
  };
}

}  // namespace assay
