#include "core/device/tests/every_device.h"

#include "core/codegen/compiler.h"
#include "core/device/hardware.h"
#include "core/device/sim/simulator.h"

namespace assay {

Device& test_device(const std::string& name) {
  if (name == "cuda") {
    static const std::unique_ptr<Hardware> cuda = open_cuda_device(&llvm_compiler());
    return *cuda;
  }
  static const std::unique_ptr<Hardware> cpu = open_cpu_device(&llvm_compiler());
  static Simulator sim;
  return name == "cpu" ? static_cast<Device&>(*cpu) : sim;
}

void EveryDevice::SetUp() {
  try {
    device();
  } catch (const Unavailable& error) {
    GTEST_SKIP() << error.what();
  }
}

HostTensor EveryDevice::run(const Plan& plan, const std::vector<HostTensor>& contents) {
  Execution execution = device().execute(Task::of(plan, contents));
  if (execution.finding)
    throw Error("{}: {}", name_of(execution.finding->kind), execution.finding->message);
  return std::move(execution.results.front());
}

}  // namespace assay
