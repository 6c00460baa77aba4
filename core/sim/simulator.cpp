#include "core/sim/simulator.h"

#include "core/sim/fault.h"
#include "core/sim/machine.h"

namespace assay {

void sim::Machine::fail_undefined(std::string_view use, Taint taint) const {
  const std::string origin =
      taint.is_absent_lane()
          ? fmt::format("shuffled from lane {}, which its warp lacks", taint.index())
          : fmt::format("read {} before anything wrote it",
                        buffers[taint.source()].describe(taint.index()));
  throw Fault(FindingKind::uninitialized_read, "{} depends on an undefined value: thread {} {}",
              use, taint.thread(), origin);
}

Execution Simulator::execute(const Plan& plan, Contents contents) {
  sim::Machine machine;
  for (size_t slot = 0; slot < plan.buffers.size(); ++slot) {
    sim::ShadowBuffer& buffer = machine.add_buffer(plan.buffers[slot], ir::Space::global);
    initialize_buffer(plan, slot, contents, buffer.data().bytes());
  }
  try {
    for (const Step& step : plan.steps) {
      check_launch(step.launch);
      sim::interpret(step, machine);
    }
    Execution execution;
    for (sim::ShadowBuffer& buffer : machine.buffers) {
      if (!is_result(buffer.spec().role)) continue;
      // Only now, since a kernel may overwrite an undefined value before it ends.
      if (const auto tainted = buffer.find_tainted()) {
        machine.fail_undefined(buffer.describe(tainted->first), tainted->second);
      }
      execution.results.push_back(std::move(buffer.data()));
    }
    return execution;
  } catch (const LaunchError& error) {
    return {.finding = finding_from(error)};
  } catch (const sim::Fault& fault) {
    return {.finding = fault.finding()};
  }
}

}  // namespace assay
