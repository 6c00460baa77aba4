#include "app/commands/pipeline/pipeline.h"

namespace assay {
namespace {

constexpr TimingPolicy kQuick{int64_t{1} << 20, int64_t{1} << 23, {5, 0.01}};
constexpr TimingPolicy kThorough{int64_t{1} << 24, int64_t{1} << 26, {11, 0.04}};

}  // namespace

Report check_command(const Context& context) {
  if (context.options.exhaustive) return exhaustive_command(context);
  Pipeline pipeline(context, "check");
  pipeline.check(100);
  return pipeline.finish();
}

Report run_command(const Context& context) {
  Pipeline pipeline(context, "run");
  pipeline.check(60);
  pipeline.time(kQuick);
  return pipeline.finish();
}

Report bench_command(const Context& context) {
  Pipeline pipeline(context, "bench");
  pipeline.drop_sweeps();
  pipeline.focus_on_given_sizes();
  pipeline.check(20);
  pipeline.time(kThorough);
  return pipeline.finish();
}

Report sample_command(const Context& context) {
  const Options& options = context.options;
  Pipeline pipeline(context, "sample");
  pipeline.drop_sweeps();
  pipeline.skip_checks(options.filter);
  pipeline.time({kQuick.cpu_elements,
                 kQuick.gpu_elements,
                 {options.repetitions, options.repetition_time.count(), false}});
  return pipeline.finish();
}

}  // namespace assay
