#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/commands/validate_timing.h"
#include "app/results/check_results.h"
#include "app/results/recorder.h"
#include "app/workload/workload.h"
#include "core/base/error.h"

namespace assay {

namespace {

CheckOptions gate_options(const Subject& subject, const Workload& workload) {
  const Options& options = workload.options;
  // A kernel that comes with a stated domain is new, and has had no other checks.
  const bool is_new = subject.domain().is_stated();
  CheckOptions settings{.sampling = {.seed = options.seed, .pins = workload.given.pins()},
                        .cases = is_new ? 2000 : 500,
                        .time_limit = options.time,
                        .most_elements = options.max_elements,
                        .validates = true,
                        .needs_edges = true,
                        .shapes_file = options.shapes.string()};
  settings.sampling.max_elements = options.max_elements.value_or(settings.sampling.max_elements);
  if (!settings.sampling.pins.inputs.empty()) settings.cases = 5 * kCasesPerBatch;
  if (options.cases || options.time) {
    settings.cases = options.cases.value_or(std::numeric_limits<int64_t>::max());
  } else {
    settings.default_steps = is_new ? 8e7 : 3e8;
  }
  return settings;
}

}  // namespace

Report validate_command(const Context& context) {
  const Options& options = context.options;
  if (options.what.empty())
    throw InputError(
        "validate needs a manifest, a target or an op; --init FILE.cu or --init OP writes a "
        "manifest to start from");
  const Workload workload = Workload::from(options, context.known);
  workload.refuse_random_programs();
  const bool is_for_cpu = options.backends == std::vector<std::string>{"cpu"};
  const Subjects subjects =
      workload.is_op ? Subjects{workload.single(is_for_cpu ? Processor::cpu : Processor::gpu)}
                     : workload.subjects;
  // Read first, so that a mistake in a file costs no work.
  workload.tuning();
  std::vector<std::vector<ListedShape>> shapes(subjects.size());
  for (size_t i = 0; i < subjects.size() && !options.shapes.empty(); ++i)
    shapes[i] = read_shape_list(options.shapes, *subjects[i], workload.given.pins());

  // No simulator can screen the large cases, so even the catalog's kernels run in workers.
  const DeviceSet backends(options.backends, subjects, true);
  Report report = backends.start_report("validate");
  report.seed = options.seed;
  std::ranges::copy(workload.given.notes(), std::back_inserter(report.notes));
  Progress progress(context.terminal);
  for (size_t i = 0; i < subjects.size(); ++i) {
    const Subject& subject = *subjects[i];
    CheckOptions settings = gate_options(subject, workload);
    settings.shapes = std::move(shapes[i]);
    settings.on_progress = [&](std::string_view step, int64_t done) {
      progress.show(fmt::format("{}: {}{}", subject.target(), step,
                                done > 0 ? fmt::format(", {} done", done) : ""));
    };
    const CheckResult result = check(Subjects{subjects[i]}, backends.all(), settings).front();
    FaultIds ids;
    add_result(report, result, &ids, options.out);
    GateRecord& gate = report.gates.emplace_back(result.gate);
    if (!result.failure && backends.for_subject(subject).empty())
      report.add_obstacle(backends.why_none_runs(subject));
    if (result.verdict != Verdict::pass) continue;
    settings.on_progress("time", 0);
    gate.steps.push_back(time_validated(subject, workload, backends, report));
  }
  if (context.recorder) identify_checks(report, subjects);
  return report;
}

}  // namespace assay
