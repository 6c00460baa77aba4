#include "bench/ceiling.h"

#include <algorithm>

#include "core/catalog/catalog.h"
#include "properties/cases/recipe.h"

namespace assay {
namespace {

Program copy_program(Processor processor, int64_t elements) {
  const auto body = [=](Builder& k) {
    const auto dst = k.buffer<Float>("dst", DType::f32);
    const auto src = k.buffer<Float>("src", DType::f32);
    k.for_each(k.axis("n", elements), [&](const Index& i) { dst.store(i, src.load(i)); });
  };
  return LogicalProgram{"copy", body}.apply(
      family_of("scale").tune(processor, DType::f32, {{"n", elements}}));
}

}  // namespace

double measure_copy_ceiling(Hardware& device, const Effort& effort) {
  const auto reservation = device.reserve(Task().time_limit);
  const int64_t bytes = std::max(int64_t{256} << 20, 2 * device.cache_bytes());
  const std::unique_ptr<DeviceMemory> memory = device.allocate_bytes(2 * bytes);
  // Some memory systems move zeros faster than real data.
  const HostTensor pattern = materialize({}, DType::f32, {int64_t{1} << 20});
  memory->write(0, pattern.bytes());
  replicate(*memory, std::ssize(pattern.bytes()), bytes);

  const Program program = copy_program(device.processor(), bytes / size_of(DType::f32));
  const std::shared_ptr<const LoadedKernel> kernel = device.load(program);
  const Launch launch = program.kernel().launch.resolve();
  const std::array<uint64_t, 2> arguments{memory->address() + bytes, memory->address()};
  const std::vector<Timing> timings = time_each(
      device, {[&] { memory->copy(bytes, 0, bytes); }, [&] { kernel->launch(launch, arguments); }},
      effort);
  return 2 * static_cast<double>(bytes) /
         std::ranges::min(timings, {}, &Timing::nanoseconds).nanoseconds;
}

}  // namespace assay
