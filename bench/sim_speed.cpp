// How fast the simulator runs PTX, on one core and with every check on.

#include <benchmark/benchmark.h>

#include "core/base/error.h"
#include "core/device/toolkit/nvrtc.h"
#include "core/sim/ptx/decode.h"
#include "core/sim/ptx/launch.h"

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
  const ptx::Code code = ptx::Kernel::from(ptx::parse(text, "matmul.ptx"), "matmul").plain;
  const Launch launch{{kSide / tile, kSide / tile}, {tile, tile}};
  HostTensor ones(DType::f32, {kSide, kSide});
  fill_elements(ones.bytes(), Scalar::from_double(DType::f32, 1));

  int64_t instructions = 0;
  for ([[maybe_unused]] auto iteration : state) {
    sim::Machine machine;
    machine.review.is_strict = true;
    const auto matrix = [&](const char* name, BufferRole role) {
      const uint64_t address = machine.allocate({{name, DType::f32, ones.shape(), role}});
      if (role == BufferRole::input) machine.resolve(address).buffer->fill(ones.bytes());
      return address;
    };
    const std::array<uint64_t, 4> arguments{matrix("dst", BufferRole::output),
                                            matrix("lhs", BufferRole::input),
                                            matrix("rhs", BufferRole::input), kSide};
    instructions +=
        ptx::run_launch(code, launch, arguments, machine, {INT32_MAX, INT32_MAX}).instructions;
    machine.check_results();
    const HostTensor product =
        machine.resolve(arguments[0]).buffer->extract(Window::whole(ones.shape()));
    if (product.values() != std::vector<double>(kSide * kSide, kSide))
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
