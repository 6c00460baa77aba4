#include "app/commands.h"
#include "app/gate/gate.h"
#include "app/recorder.h"
#include "app/workload.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "properties/outside/starter.h"

namespace assay {

Report validate_command(const Context& context) {
  const Options& options = context.options;
  if (options.what.empty())
    throw InputError(
        "validate needs a manifest, a target or an op; --init OP writes a manifest to start from");
  const Workload workload = Workload::from(options, context.known);
  workload.refuse_random_programs();
  const bool is_for_cpu = options.backends == std::vector<std::string>{"cpu"};
  const Subjects subjects =
      workload.is_op ? Subjects{workload.single(is_for_cpu ? Processor::cpu : Processor::gpu)}
                     : workload.subjects;
  // Read first, so that a mistake in a file costs no work.
  const TuningTable& tuning = workload.tuning();
  std::vector<std::vector<ListedShape>> shapes(subjects.size());
  for (size_t i = 0; i < subjects.size() && !options.shapes.empty(); ++i)
    shapes[i] = read_shape_list(options.shapes, *subjects[i], workload.given.pins());

  // No simulator can screen the large cases, so even the catalog's kernels run in workers.
  const BackendSet backends(options.backends, subjects, true);
  Report report = backends.start_report("validate");
  report.seed = options.seed;
  std::ranges::copy(workload.given.notes(), std::back_inserter(report.notes));
  Progress progress(context.terminal);
  for (size_t i = 0; i < subjects.size(); ++i) {
    const GateSetup setup{options, workload.given.pins(), shapes[i], tuning, backends, progress};
    Gate(subjects[i], setup, report).run();
  }
  if (context.recorder) identify_checks(report, subjects);
  return report;
}

std::string init_command(const Options& options) {
  const OpSignature& op = op_named(options.init);
  const std::optional<DType> dtype =
      options.dtypes.empty() ? DType::f32 : parse_dtype(options.dtypes.front());
  if (!dtype || options.dtypes.size() > 1)
    throw InputError("--init takes one --dtype: f32, f16 or bf16");
  const Starter starter = starter_for(op, *dtype);

  const std::filesystem::path folder = options.has_out ? options.out : "";
  const std::filesystem::path source = folder / (op.name + ".cu");
  const std::filesystem::path manifest = folder / (op.name + ".toml");
  for (const std::filesystem::path& path : {source, manifest}) {
    if (std::error_code ignored; exists(symlink_status(path, ignored)))
      throw InputError("{} exists, and is left as it is: name another folder with --out",
                       path.string());
  }
  write_file(source, starter.source);
  write_file(manifest, starter.manifest);
  return fmt::format("wrote {} and {}\nnext: assay validate {}\n", source.string(),
                     manifest.string(), shell_quote(manifest.string()));
}

}  // namespace assay
