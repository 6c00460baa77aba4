#include "bench/simulator/simulate.h"

#include "core/device/toolkit/nvrtc.h"
#include "core/sim/ptx/decode.h"
#include "core/sim/ptx/launch.h"

namespace assay {

std::function<Simulated(const Workload&)> simulator_for(const std::string& source,
                                                        const std::string& kernel) {
  const std::string text = compile_cuda({"kernels.cu", source, kernel}).ptx;
  return [code = ptx::decode(ptx::parse(text, "kernels.ptx"), kernel)](const Workload& work) {
    sim::Machine machine;
    std::vector<uint64_t> arguments;
    BufferRole role = work.updates ? BufferRole::accumulator : BufferRole::output;
    for (const HostTensor& buffer : work.buffers) {
      arguments.push_back(machine.allocate(
          {{fmt::format("buffer{}", arguments.size()), buffer.dtype(), buffer.shape(), role}}));
      if (has_contents(role)) machine.resolve(arguments.back()).buffer->fill(buffer.bytes());
      role = BufferRole::input;
    }
    arguments.insert(arguments.end(), work.sizes.begin(), work.sizes.end());
    const Launch launch{{work.grid[0], work.grid[1]}, {work.block[0], work.block[1]}};
    const auto start = std::chrono::steady_clock::now();
    const ptx::LaunchRecord record =
        ptx::run_launch(code, launch, arguments, machine, {INT32_MAX, INT64_MAX / 2});
    const auto end = std::chrono::steady_clock::now();
    machine.check_results();
    return Simulated{
        machine.resolve(arguments[0]).buffer->extract(Window::whole(work.buffers[0].shape())),
        record.instructions, end - start};
  };
}

}  // namespace assay
