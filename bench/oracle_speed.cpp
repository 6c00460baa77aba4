// The time and memory that judging a layernorm takes: as the catalog's op, and written out.

#include <benchmark/benchmark.h>

#include <random>

#include "bench/peak_memory.h"
#include "core/tensor/parse.h"
#include "oracle/judge/judge.h"

namespace assay {
namespace {

constexpr const char* kAsOp = "output layernorm(x, 1e-5, over=[cols])";
constexpr const char* kWrittenOut = R"(centred = x - reduce_sum(x, over=[cols]) / cols
  variance = reduce_sum(centred * centred, over=[cols]) / cols
  output centred * (1 / sqrt(variance + 1e-5)))";

void judge_layernorm(benchmark::State& state, const char* formula) {
  const Shape shape{state.range(0), state.range(1)};
  const tensor::Program program =
      tensor::parse_program(
          fmt::format("program norm\nsize rows = {}, cols = {}\ninput x: f32[rows, cols]\n{}\n",
                      shape[0], shape[1], formula))
          .program;
  HostTensor x(DType::f32, shape);
  std::mt19937_64 random(static_cast<uint64_t>(x.size()));
  for (int64_t i = 0; i < x.size(); ++i) x.set(i, std::normal_distribution()(random));
  const Problem problem{
      program, {BoundsTensor::of(x)}, Problem::declared_results(program), {}, true};
  const HostTensor result = problem.true_results().front();
  const Candidate candidate{&result};

  take_peak_memory();
  const double before = take_peak_memory();
  while (state.KeepRunning()) {
    if (judge(problem, {&candidate, 1}).front().verdict != Verdict::pass)
      state.SkipWithError("the true result did not pass");
  }
  state.counters["bytes_an_element"] =
      (take_peak_memory() - before) / static_cast<double>(x.size());
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const auto& [name, formula] :
       {std::pair("op", assay::kAsOp), std::pair("program", assay::kWrittenOut)}) {
    // The noise test runs at the first size alone.
    benchmark::RegisterBenchmark(name, assay::judge_layernorm, formula)
        ->Args({64, 4096})
        ->Args({4096, 4096})
        ->Args({256, 1 << 16})
        ->Args({1 << 22, 4})
        ->MeasureProcessCPUTime()
        ->Unit(benchmark::kMillisecond);
  }
  benchmark::RunSpecifiedBenchmarks();
}
