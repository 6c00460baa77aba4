// How fast the simulator runs PTX, on one core and with every check on.

#include <benchmark/benchmark.h>

#include "core/base/error.h"
#include "core/runtime/nvrtc.h"
#include "core/sim/ptx/launch.h"
#include "core/sim/ptx/plan_runner.h"

namespace assay {
namespace {

constexpr const char* kTiledMatmul = R"(
extern "C" __global__ void matmul(float* dst, const float* lhs, const float* rhs, int n) {
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    a[y][x] = lhs[row * n + first + x];
    b[y][x] = rhs[(first + y) * n + col];
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += a[y][i] * b[i][x];
    __syncthreads();
  }
  dst[row * n + col] = sum;
})";

void tiled_matmul(benchmark::State& state) {
  constexpr int64_t kSide = 256;
  const int64_t tile = state.range(0);
  const std::string text =
      compile_cuda({"matmul.cu", kTiledMatmul, "matmul", "", 1, {fmt::format("-DTILE={}", tile)}})
          .ptx;
  const ptx::Code code = ptx::Kernel::from(text, "matmul.ptx", "matmul").plain;
  const Plan plan = Plan::for_op(op_named("matmul"), DType::f32,
                                 {{"batch", 1}, {"m", kSide}, {"n", kSide}, {"k", kSide}});
  const Step step{
      OutsideCode(),
      {{kSide / tile, kSide / tile}, {tile, tile}},
      {BufferSlot{0}, BufferSlot{1}, BufferSlot{2}, Scalar::from_integer(DType::i32, kSide)}};
  HostTensor ones(DType::f32, plan.buffers[0].shape);
  fill_elements(ones.bytes(), Scalar::from_double(DType::f32, 1));
  const std::vector<HostTensor> contents(3, ones);

  int64_t instructions = 0;
  for ([[maybe_unused]] auto iteration : state) {
    sim::Machine machine(plan);
    machine.load(contents);
    instructions += ptx::run_launch(code, step, machine, {INT32_MAX, INT32_MAX}).instructions;
    machine.check_results();
    if (machine.results().front().values() != std::vector<double>(kSide * kSide, kSide))
      throw Error("the product is wrong");
  }
  state.counters["thread_instructions"] = {static_cast<double>(instructions),
                                           benchmark::Counter::kIsRate};
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  try {
    benchmark::Initialize(&argc, argv);
    benchmark::RegisterBenchmark("tiled_matmul", assay::tiled_matmul)
        ->ArgName("tile")
        ->Arg(8)
        ->Arg(16)
        ->Arg(32)
        ->Unit(benchmark::kMillisecond);
    benchmark::RunSpecifiedBenchmarks();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
