#include "core/sim/simulator.h"

#include "core/sim/fault.h"
#include "core/sim/ir/interpreter.h"
#include "core/sim/ptx/plan_runner.h"

namespace assay {
namespace {

Execution interpret_plan(const Plan& plan, Contents contents) {
  sim::Machine machine(plan);
  machine.load(contents);
  try {
    for (const Step& step : plan.steps) sim::Interpreter(step, machine).run_launch();
    machine.check_results();
    return {machine.results()};
  } catch (const LaunchError& error) {
    return {.finding = finding_from(error)};
  } catch (const sim::Fault& fault) {
    return {.finding = fault.finding()};
  }
}

}  // namespace

Execution Simulator::execute(const Plan& plan, Contents contents) {
  const auto run = [&](const Kernels& kernels) { return ptx::execute(plan, kernels, contents); };
  if (plan.is_outside()) return with_ptx(plan, run);
  Execution execution = interpret_plan(plan, contents);
  if (execution.finding || !options_.compile_to_ptx) return execution;
  execution.take_in(with_ptx(plan, run), "in its PTX");
  return execution;
}

Execution Simulator::sample(const Plan& plan, Contents tiles, const std::vector<Window>& windows) {
  if (!plan.is_outside()) return Backend::sample(plan, tiles, windows);
  return with_ptx(
      plan, [&](const Kernels& kernels) { return ptx::sample(plan, kernels, tiles, windows); });
}

Execution Simulator::with_ptx(const Plan& plan,
                              const std::function<Execution(const Kernels&)>& run) {
  try {
    Kernels kernels;
    for (const Step& step : plan.steps) kernels.push_back(kernel_for(step));
    return run(kernels);
  } catch (const BuildError& error) {
    // Where there is a driver, it is the judge of what is PTX.
    if (options_.is_screening && plan.is_outside())
      return {.shortfall = error.what(), .is_unsupported = true};
    return {.finding = finding_from(error)};
  } catch (const Unavailable& error) {
    if (!options_.is_screening || !plan.is_outside()) throw;
    return {.shortfall = error.what(),
            .is_unsupported = dynamic_cast<const ptx::Unsupported*>(&error) != nullptr};
  }
}

std::shared_ptr<const ptx::Kernel> Simulator::kernel_for(const Step& step) {
  const auto* outside = std::get_if<OutsideCode>(&step.code);
  const Decoded decoded = kernels_.get(
      outside ? (*outside)->fingerprint : step.program().fingerprint(), [&]() -> Decoded {
        try {
          return std::make_shared<const ptx::Kernel>(decode(step));
        } catch (const Error&) {
          return std::current_exception();
        }
      });
  if (const auto* error = std::get_if<std::exception_ptr>(&decoded)) std::rethrow_exception(*error);
  return std::get<0>(decoded);
}

ptx::Kernel Simulator::decode(const Step& step) const {
  const auto* outside = std::get_if<OutsideCode>(&step.code);
  if (!outside) {
    const ir::Kernel& kernel = step.program().kernel();
    return ptx::Kernel::from(options_.compile_to_ptx(kernel), kernel.name + ".ptx", kernel.name);
  }
  const Artifact& artifact = **outside;
  if (artifact.ptx.empty()) throw Unavailable("sim has no PTX of {}", artifact.target);
  if (artifact.ptx == artifact.payload)
    return ptx::Kernel::from(artifact.ptx, artifact.target, artifact.entry_name);
  try {
    return ptx::Kernel::from(artifact.ptx, artifact.target + ".ptx", artifact.entry_name);
  } catch (const BuildError& error) {
    // The payload is the cubin that ptxas has made of this very PTX.
    throw ptx::Unsupported(artifact.target, fmt::format("some of its PTX ({})", error.what()));
  }
}

}  // namespace assay
