#include <fmt/ranges.h>

#include "app/commands/commands.h"
#include "app/workload/workload.h"
#include "core/codegen/compile.h"
#include "core/device/recording_device.h"
#include "core/kernel/print.h"
#include "core/tensor/print.h"
#include "properties/subjects/program/program_subject.h"

namespace assay {
namespace {

std::string format_kernel(const ir::Kernel& kernel, const std::string& format,
                          Processor processor) {
  if (format == "ir") return ir::to_string(kernel);
  if (format == "ptx") return codegen::compile_to_ptx(kernel);
  return processor == Processor::cpu ? codegen::print_cpu_llvm(kernel)
                                     : codegen::print_cuda_llvm(kernel);
}

/// The launches as comments, and then each kernel once.
std::string format_plan(const Plan& plan, const std::string& format, Processor processor) {
  const char* comment = format == "llvm" ? ";" : "//";
  Named<size_t> numbers;
  std::string launches;
  std::string kernels;
  for (const Step& step : plan.steps) {
    const auto [known, is_new] = numbers.emplace(step.program().fingerprint(), numbers.size() + 1);
    if (is_new) {
      kernels += fmt::format("\n{} kernel {}\n{}", comment, known->second,
                             format_kernel(step.program().kernel(), format, processor));
    }
    std::vector<std::string> arguments;
    for (const auto& argument : step.arguments) {
      const auto* slot = std::get_if<BufferSlot>(&argument);
      arguments.push_back(slot ? plan.buffers[slot->index].name
                               : to_string(std::get<Scalar>(argument)));
    }
    launches += fmt::format("{} launch kernel {}: {}({}), {}\n", comment, known->second,
                            step.program().kernel().name, fmt::join(arguments, ", "),
                            to_string(step.launch));
  }
  return launches + kernels;
}

}  // namespace

std::string emit_command(const Context& context) {
  const Options& options = context.options;
  const std::string own_backend = options.format == "llvm" ? "cpu" : "cuda";
  const std::string backend = options.backends.empty() ? own_backend : options.backends.front();
  if (options.backends.size() > 1 ||
      (backend != "cuda" && (backend != "cpu" || options.format == "ptx"))) {
    throw InputError("emit takes one back end: cuda, or cpu for ir and llvm");
  }
  const Processor processor = backend == "cpu" ? Processor::cpu : Processor::gpu;
  const Workload workload = Workload::from(options, context.known);
  const auto subject = workload.single(processor);

  const Case test{workload.given.pins().knobs, workload.given.sizes_or_typical(*subject)};
  if (options.format == "tensor") return optimized_text(*subject, test);
  if (const std::optional<Instance>& entry = subject->info().instance)
    return format_kernel(make_entry(*entry).program.kernel(), options.format, processor);
  if (subject->usage().only_on)
    throw InputError("{} is not written in the kernel IR", subject->target());
  return format_plan(record(task_for(*subject, test)).plan, options.format, processor);
}

}  // namespace assay
