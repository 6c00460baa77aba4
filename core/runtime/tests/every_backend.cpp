#include "core/runtime/tests/every_backend.h"

#include "core/runtime/device_backend.h"
#include "core/sim/simulator.h"

namespace assay {

Backend& test_backend(const std::string& name) {
  if (name == "cuda") {
    static DeviceBackend cuda(open_cuda_device());
    return cuda;
  }
  static DeviceBackend cpu(open_cpu_device());
  static Simulator sim;
  return name == "cpu" ? static_cast<Backend&>(cpu) : sim;
}

void EveryBackend::SetUp() {
  try {
    backend();
  } catch (const Unavailable& error) {
    GTEST_SKIP() << error.what();
  }
}

HostTensor EveryBackend::run(const Plan& plan, const std::vector<HostTensor>& contents) {
  Execution execution = backend().execute(plan, contents);
  if (execution.finding)
    throw Error("{}: {}", name_of(execution.finding->kind), execution.finding->message);
  return std::move(execution.results.front());
}

}  // namespace assay
