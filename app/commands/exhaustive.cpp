#include "properties/check/exhaustive.h"

#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/results/findings.h"
#include "app/workload/device_set.h"
#include "app/workload/given.h"
#include "core/base/error.h"
#include "core/base/util/text.h"
#include "core/catalog/selection.h"
#include "properties/subjects/catalog/catalog_subject.h"
#include "properties/subjects/catalog/maths_subject.h"

namespace assay {
namespace {

std::vector<std::string> functions_of_one_variable(DType dtype) {
  std::vector<std::string> names;
  for (const Family& family : all_families()) {
    if (family.operation == "activation" && family.signature().buffers.size() == 2)
      names.push_back(family.op);
  }
  // The IR computes those of halves in f32.
  if (dtype == DType::f32) std::ranges::copy(maths_functions(), std::back_inserter(names));
  return names;
}

std::vector<std::pair<std::string, DType>> functions_asked_for(const Options& options) {
  std::vector<DType> dtypes = Given(options, {}, false).dtypes();
  if (dtypes.empty()) dtypes = {DType::f32};
  std::vector<std::pair<std::string, DType>> all;
  for (const DType dtype : dtypes) {
    if (dtype != DType::f32 && !is_half(dtype))
      throw InputError("--exhaustive takes f32, f16 or bf16, not {}", name_of(dtype));
    const std::vector<std::string> known = functions_of_one_variable(dtype);
    for (const std::string& word : options.what.empty() ? known : options.what) {
      if (std::ranges::count(known, word) == 0)
        throw InputError("--exhaustive has no {:?} in {}{}", word, name_of(dtype),
                         suggestion(word, known));
      if (std::ranges::count(all, std::pair(word, dtype)) == 0) all.emplace_back(word, dtype);
    }
  }
  return all;
}

std::shared_ptr<const Subject> kernel_of(const std::string& function, DType dtype,
                                         Processor processor) {
  if (auto subject = maths_subject(function, processor)) return subject;
  return std::make_shared<CatalogSubject>(
      specialize({dtype, kind_of(function), {{"n", 1 << 16}}}, processor));
}

}  // namespace

Report exhaustive_command(const Context& context) {
  const Options& options = context.options;
  const auto functions = functions_asked_for(options);
  if (std::ranges::count(options.backends, "sim") > 0)
    throw InputError(
        "--exhaustive runs on cpu and cuda: sim would take hours, and has the C library's maths");
  const DeviceSet backends(options.backends);
  Report report = backends.start_report("check");
  Progress progress(context.terminal);
  for (const auto& [function, dtype] : functions) {
    std::vector<Contender> contenders;
    for (Hardware* backend : backends.hardware())
      contenders.push_back({kernel_of(function, dtype, backend->processor()), backend});
    const auto show = [&, &name = function](double share) {
      progress.show(fmt::format("{}: {:.0f}%", name, 100 * share));
    };
    const std::vector<ExhaustiveResult> results =
        check_every_input(contenders, {.on_progress = show});
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [record, tally, failure] = results[i];
      CheckRecord& check =
          report.checks.emplace_back(backends.start_record(*contenders[i].subject));
      check.deciding_backend = backends.column_of(*contenders[i].device);
      check.tallies[*check.deciding_backend] = tally;
      report.exhaustive.push_back(record);
      if (failure)
        add_finding(report, describe_failure(*failure, record.target, options.out), options.out);
    }
  }
  return report;
}

}  // namespace assay
