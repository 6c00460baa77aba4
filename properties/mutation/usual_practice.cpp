#include "properties/mutation/usual_practice.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/error.h"
#include "core/codegen/compiler.h"
#include "core/device/hardware.h"
#include "core/device/loaded_plan.h"
#include "core/device/recording_device.h"
#include "core/device/worker/worker.h"
#include "oracle/oracle.h"

namespace assay {
namespace {

Case usual_case(const Subject& subject) {
  const OpSignature& op = subject.op();
  const SizeRanges domain = *subject.ranges({});
  Case test;
  for (const SizeSpec& spec : op.sizes) {
    const SizeRange& range = domain.at(spec.name);
    const int64_t round =
        spec.default_value.value_or(op.main_input().axes == std::vector{spec.name} ? 4096 : 64);
    test.sizes[spec.name] = std::max(
        range.min,
        std::min(round, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(range.max)))));
  }
  for (const ScalarSpec& spec : op.scalars) test.scalars[spec.name] = spec.typical_value();
  for (const BufferSpec& spec : op.buffers) {
    Recipe recipe{.seed = test.inputs.size()};
    if (spec.role == BufferRole::accumulator) recipe.pattern = Pattern::zeros;
    if (!spec.indexed_axis.empty()) recipe = {Pattern::indices, 1};
    if (has_contents(spec.role)) test.inputs[spec.name] = recipe;
  }
  return test;
}

bool all_close(const HostTensor& result, const HostTensor& expected) {
  // A half's own rounding is coarser than 1e-4, so there people allow its last digit.
  const double tolerance =
      is_half(result.dtype()) ? std::ldexp(1.0, -format_of(result.dtype()).fraction_bits) : 1e-4;
  return std::ranges::equal(result.values(), expected.values(), [&](double got, double wanted) {
    return got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
           std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted));
  });
}

}  // namespace

bool passes_usual_test(const Subject& subject, const WorkerCommand& worker) {
  constexpr double kTimeLimit = 0.5;
  const Case test = usual_case(subject);
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  const Plan plan = record(task_for(subject, test)).plan;
  // A worker of its own, as a stray write may damage one without ending it.
  const std::unique_ptr<Hardware> cpu =
      open_in_worker("cpu", worker, &llvm_compiler(), WorkerOutput::dropped);
  const LoadedPlan loaded(*cpu, plan);
  HostTensor result(call.result_dtype(), call.result_shape());
  try {
    // Fresh memory is all zeros, between the buffers too.
    const auto reservation = cpu->reserve(kTimeLimit);
    const std::unique_ptr<DeviceMemory> memory = cpu->allocate_bytes(loaded.layout.bytes());
    for (size_t slot = 1; slot < call.buffers.size(); ++slot)
      memory->write(loaded.layout.start_of(slot), call.buffers[slot].bytes());
    loaded.launch(memory->address());
    memory->read(loaded.layout.start_of(0), result.bytes());
  } catch (const DeviceError&) {
    return false;
  }
  return all_close(result, true_result(call));
}

}  // namespace assay
