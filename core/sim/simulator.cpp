#include "core/sim/simulator.h"

#include "core/sim/fault.h"
#include "core/sim/interpreter.h"

namespace assay {

Execution Simulator::execute(const Plan& plan, Contents contents) {
  sim::Machine machine(plan);
  machine.load(contents);
  try {
    for (const Step& step : plan.steps) sim::interpret(step, machine);
    machine.check_results();
    Execution execution;
    for (size_t slot = 0; slot < plan.buffers.size(); ++slot) {
      if (is_result(plan.buffers[slot].role))
        execution.results.push_back(
            machine.buffer(slot).extract(Window::whole(plan.buffers[slot].shape)));
    }
    return execution;
  } catch (const LaunchError& error) {
    return {.finding = finding_from(error)};
  } catch (const sim::Fault& fault) {
    return {.finding = fault.finding()};
  }
}

}  // namespace assay
