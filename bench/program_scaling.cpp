// How the time to build, fingerprint and lower a tensor program grows with its operations.
// Google Benchmark fits a complexity to each.

#include <benchmark/benchmark.h>

#include "core/lower/lower.h"
#include "core/tensor/fingerprint.h"
#include "core/tensor/parse.h"
#include "core/tensor/print.h"

namespace assay::tensor {
namespace {

/// Adds a few operations on the values so far, all of which are f32[a=64, b=64].
using Growth = ValueId (*)(const Emitter&, const ValueIds&);

ValueId chain(const Emitter& e, const ValueIds& values) {
  return e.binary(Binary::mul, e.unary(Unary::tanh, values.back()), values.front());
}

/// Every value has consumers far apart.
ValueId web(const Emitter& e, const ValueIds& values) {
  return e.binary(Binary::sub, values.back(), values[values.size() / 2]);
}

ValueId layouts(const Emitter& e, const ValueIds& values) {
  return e.reshape(e.transpose(values.back(), {"b", "a"}), e.type_of(values.back()).axes());
}

ValueId network(const Emitter& e, const ValueIds& values) {
  const Type& type = e.type_of(values.back());
  const ValueId weights = e.reshape(values.front(), {{"k", 64}, {"n", 64}});
  const ValueId y = e.reshape(e.dot_general(values.back(), weights, {{"b"}, {"k"}}), type.axes());
  const ValueId sum = e.reduce(Reduce::sum, y, e.zeros(Type(DType::f32)), {"b"});
  return e.binary(Binary::div, y, e.broadcast_in_dim(sum, type.axes(), {"a"}));
}

ValueId scans(const Emitter& e, const ValueIds& values) {
  Recorder recorder("body");
  const Emitter body(recorder);
  const ValueId next = body.unary(Unary::sin, body.parameter("h", e.type_of(values.back())));
  return e.scan(recorder.finish({next}), {values.back()}, values.size() % 2 == 0 ? 3 : 40);
}

Program grow(Growth growth, int64_t operations) {
  Recorder recorder("scaling");
  const Emitter emitter(recorder);
  ValueIds values{emitter.parameter("x", Type(DType::f32, {{"a", 64}, {"b", 64}}))};
  while (recorder.recorded().census().operations < operations)
    values.push_back(growth(emitter, values));
  return recorder.finish({values.back()});
}

using Task = std::function<void(Growth, const Program&)>;

void add_benchmark(const std::string& name, Growth growth, const Task& task) {
  const auto body = [=](benchmark::State& state) {
    const Program program = grow(growth, state.range(0));
    while (state.KeepRunning()) task(growth, program);
    state.SetComplexityN(state.range(0));
  };
  benchmark::RegisterBenchmark(name.c_str(), body)
      ->ArgsProduct({{625, 1250, 2500, 5000, 10000}})
      ->Unit(benchmark::kMillisecond)
      ->Complexity();
}

void add_benchmarks() {
  const Named<Growth> shapes{
      {"chain", chain}, {"web", web}, {"layouts", layouts}, {"network", network}, {"scans", scans}};
  const Named<Task> tasks{
      {"build", [](Growth growth, const Program& p) { grow(growth, p.census().operations); }},
      {"fingerprint", [](Growth, const Program& p) { fingerprint(p); }},
      {"print_and_parse", [](Growth, const Program& p) { parse_program(to_string(p)); }},
      {"lower", [](Growth, const Program& p) { lower::to_plan(p, {}, {}); }}};
  for (const auto& [task_name, task] : tasks) {
    for (const auto& [shape_name, growth] : shapes)
      add_benchmark(fmt::format("{}/{}", task_name, shape_name), growth, task);
  }
}

}  // namespace
}  // namespace assay::tensor

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  assay::tensor::add_benchmarks();
  benchmark::RunSpecifiedBenchmarks();
}
