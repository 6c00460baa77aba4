// How fast the simulator runs PTX with every check on, and how much memory that takes.

#include <benchmark/benchmark.h>
#include <malloc.h>

#include "bench/peak_memory.h"
#include "bench/simulator/simulate.h"
#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/base/util/parallel.h"

namespace assay {
namespace {

void require_right(const HostTensor& result, const Workload& work) {
  std::vector<HostTensor> buffers = work.buffers;
  work.compute(buffers);
  for (int64_t i = 0; i < result.size(); ++i) {
    const Scalar expected = buffers[0].at(i);
    const bool is_close =
        is_float(expected.dtype) &&
        std::abs(result.at(i).to_double() - expected.to_double()) <= work.tolerance;
    if (!is_close && result.at(i) != expected) throw Error("element {} is wrong", i);
  }
}

using Maker = Workload (*)(int scale);

void in_simulator(benchmark::State& state, const std::string& kernel, Maker make) {
  const Workload work = make(static_cast<int>(state.range(0)));
  const auto simulate = simulator_for(read_file(ASSAY_KERNEL_FOLDER + work.file), kernel);
  std::optional<Simulated> last;
  double launch_ms = 0;
  malloc_trim(0);
  take_peak_memory();
  const double before = take_peak_memory();
  with_threads(static_cast<int>(state.range(1)), [&] {
    while (state.KeepRunning()) {
      last.reset();
      last = simulate(work);
      launch_ms += last->launch_time.count();
    }
  });
  state.counters["launch_ms"] = {launch_ms, benchmark::Counter::kAvgIterations};
  state.counters["peak_bytes"] = take_peak_memory() - before;
  state.counters["result_bytes"] = static_cast<double>(last->result.bytes().size());
  state.counters["instructions"] = {static_cast<double>(last->instructions),
                                    benchmark::Counter::kIsIterationInvariantRate};
  require_right(last->result, work);
}

void in_scalar_c(benchmark::State& state, Maker make) {
  Workload work = make(1);
  while (state.KeepRunning()) {
    work.compute(work.buffers);
    benchmark::ClobberMemory();
  }
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  try {
    benchmark::SetDefaultTimeUnit(benchmark::kMillisecond);
    benchmark::Initialize(&argc, argv);
    for (const auto& [kernel, make] : assay::workloads()) {
      benchmark::RegisterBenchmark(("c/" + kernel).c_str(), assay::in_scalar_c, make);
      benchmark::RegisterBenchmark(("sim/" + kernel).c_str(), assay::in_simulator, kernel, make)
          ->ArgNames({"scale", "threads"})
          ->Args({1, 1})
          ->Args({5, 1})
          ->Args({50, 1})
          ->Args({50, assay::core_count()})
          ->UseRealTime();
    }
    const assay::Maker wgmma = [](int /*scale*/) { return assay::wgmma_workload(); };
    benchmark::RegisterBenchmark("wgmma/c", assay::in_scalar_c, wgmma);
    benchmark::RegisterBenchmark("wgmma/sim", assay::in_simulator, "wgmma", wgmma)
        ->Args({1, 1})
        ->UseRealTime();
    benchmark::RunSpecifiedBenchmarks();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
