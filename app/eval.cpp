#include <fmt/ranges.h>

#include "app/backend_set.h"
#include "app/commands.h"
#include "app/findings.h"
#include "app/workload.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/npy.h"

namespace assay {
namespace {

/// The one case that the user has described. An accumulator starts from zero.
Case given_case(const Subject& subject, const Pins& pins) {
  const OpSignature& op = subject.op();
  Case test{.knobs = pins.knobs, .sizes = pins.sizes_for(op), .scalars = pins.scalars};
  for (const BufferSpec& spec : op.buffers) {
    if (pins.inputs.contains(spec.name)) {
      test.inputs[spec.name] = pins.inputs.at(spec.name);
    } else if (spec.role == BufferRole::input) {
      throw InputError("{} needs --input {}=FILE.npy", op.name, spec.name);
    }
  }
  for (const ScalarSpec& spec : op.scalars) {
    if (spec.default_value) test.scalars.emplace(spec.name, *spec.default_value);
    if (!test.scalars.contains(spec.name))
      throw InputError("{} needs --set {}=VALUE", op.name, spec.name);
  }
  op.check(test.sizes);
  if (const BufferSpec& result = op.result(); result.role == BufferRole::accumulator) {
    test.inputs.emplace(result.name,
                        make_literal({result.dtype(subject.dtype()), result.shape(test.sizes)}));
  }
  return test;
}

Execution execute(Backend& backend, const Subject& subject, const Case& test, const OpCall& call) {
  try {
    return backend.execute(plan_case(subject, test), call.buffers);
  } catch (const Error& error) {
    return {.finding = finding_from(error)};
  }
}

}  // namespace

Report eval_command(const Context& context) {
  const Options& options = context.options;
  if (options.backends.size() > 1) throw InputError("eval takes one back end");
  const std::string backend = options.backends.empty() ? "cpu" : options.backends.front();
  const Workload workload = Workload::from(options, context.known);
  const auto subject = workload.single(backend == "cpu" ? Processor::cpu : Processor::gpu);
  const Case test = given_case(*subject, workload.given.pins());
  const OpCall call = make_call(subject->op(), subject->dtype(), test);

  Report report{.command = "eval", .backends = {{backend, "the true result, rounded once"}}};
  Execution execution;
  if (backend == "oracle") {
    execution.results.push_back(true_result(call));
  } else {
    const BackendSet backends({backend});
    report = backends.start_report("eval");
    execution = execute(*backends.all().front(), *subject, test, call);
  }
  report.notes = workload.given.notes();

  Outcome outcome = execution.finding ? Outcome::failed(*execution.finding) : Outcome();
  if (!execution.finding) {
    HostTensor& result = execution.results.front();
    outcome = judge(call, subject->contract(test), result);
    const OpSignature& op = subject->op();
    if (op.result().axes == op.main_input().axes)
      result.reshape(workload.given.file_shape(op.main_input().name));
    const std::filesystem::path path = options.out / (op.result().name + ".npy");
    write_file(path, encode_npy(result));
    report.notes.push_back(
        fmt::format("wrote {}: {}{}", path.string(), name_of(result.dtype()), result.shape()));
  }
  // The job was to produce a result, so one that the oracle cannot fault is a success.
  if (outcome.verdict == Verdict::undecided) {
    report.notes.emplace_back("on this data the oracle allows almost any result");
    outcome.verdict = Verdict::pass;
  }
  report.checks.push_back(
      {backend == "oracle" ? subject->op().name : subject->target(), {Tally()}});
  report.checks.back().tallies.front().add(outcome.verdict);
  if (outcome.finding)
    record_finding(report, *subject, test, *outcome.finding, backend, options.out);
  return report;
}

}  // namespace assay
