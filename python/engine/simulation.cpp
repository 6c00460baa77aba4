#include "python/engine/simulation.h"

#include "core/device/sim/simulator.h"
#include "python/engine/gpu.h"

namespace assay::python {
namespace {

class Simulation {
 public:
  Simulation(int capability, bool goes_on)
      : simulator_({.architecture = sim::Architecture::find(capability),
                    .on_finding =
                        goes_on ? [this](const Finding& one) { add(one); } : FindingListener()}) {}

  std::string description() {
    const sim::Architecture& own = simulator_.machine().architecture;
    return fmt::format("sm_{}, as on the {}", own.capability, own.card.data());
  }

  /// Calls `run` once for each way in which a GPU could run the subject.
  Execution execute(const nb::callable& run, double time_limit, bool is_large) {
    Task task{.time_limit = time_limit};
    if (is_large) task.windows.emplace();
    task.run = [&](Device& device, DeviceTensors /*tensors*/) {
      const auto gpu = std::make_shared<Gpu>(dynamic_cast<SimulatedGpu&>(device));
      try {
        run(gpu);
      } catch (const nb::python_error&) {
        gpu->close();
        throw;
      }
      gpu->close();
    };
    Execution execution = simulator_.execute(task);
    if (execution.finding) add(*execution.finding);
    return execution;
  }

  std::vector<KindAndMessage> take_findings() { return std::exchange(findings_, {}); }

 private:
  void add(const Finding& finding) {
    findings_.emplace_back(name_of(finding.kind), finding.message);
  }

  std::vector<KindAndMessage> findings_;
  Simulator simulator_;
};

}  // namespace

void bind_simulation(nb::module_& module) {
  nb::class_<Execution>(module, "Execution")
      .def_ro("seconds", &Execution::seconds)
      .def_ro("steps", &Execution::steps)
      .def_rw("shortfall", &Execution::shortfall);
  nb::class_<Simulation>(module, "Simulation")
      .def(nb::init<int, bool>())
      .def("description", &Simulation::description)
      .def("execute", &Simulation::execute)
      .def("take_findings", &Simulation::take_findings);
}

}  // namespace assay::python
