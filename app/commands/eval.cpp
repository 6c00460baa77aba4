#include <fmt/ranges.h>

#include "app/commands/commands.h"
#include "app/results/findings.h"
#include "app/results/output_guard.h"
#include "app/workload/device_set.h"
#include "app/workload/workload.h"
#include "core/base/error.h"
#include "core/base/npy.h"
#include "core/base/util/files.h"
#include "core/tensor/program.h"
#include "properties/check/reach.h"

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
    if (spec.default_value)
      test.scalars.emplace(spec.name, subject.usage().nearest(spec.name, *spec.default_value));
    if (!test.scalars.contains(spec.name))
      throw InputError("{} needs --set {}=VALUE", op.name, spec.name);
  }
  for (const SizeSpec& spec : op.sizes) {
    if (spec.default_value) test.sizes.emplace(spec.name, *spec.default_value);
  }
  op.check(test.sizes);
  if (subject.domain().is_stated()) {
    const std::optional<Case> drawn = generate_case(subject, {.pins = {pins.knobs, test.sizes}}, 0);
    if (!drawn)
      throw InputError("{} does not take {}", subject.target(), format_sizes(op.sizes, test.sizes));
    test.knobs = drawn->knobs;
  }
  for (const BufferSpec& result : op.buffers) {
    if (result.role != BufferRole::accumulator) continue;
    test.inputs.emplace(result.name,
                        make_literal({result.dtype(subject.dtype()), result.shape(test.sizes)}));
  }
  return test;
}

/// Gives the result back the leading axes that were merged when its input was read.
void restore_shape(HostTensor& result, const OpSignature& op, const Given& given) {
  for (const BufferSpec& input : std::span(op.buffers).subspan(1)) {
    if (input.axes.front() != op.result().axes.front()) continue;
    Shape shape = merged_axes(input, given.file_shape(input.name));
    shape.insert(shape.end(), result.shape().begin() + 1, result.shape().end());
    result.reshape(shape);
    return;
  }
}

Execution execute(Device& backend, const Subject& subject, const Case& test, const OpCall& call) {
  const std::variant<Recording, Finding> rehearsed = rehearse(subject, test);
  if (const auto* finding = std::get_if<Finding>(&rehearsed)) return {.finding = *finding};
  Task task = task_for(subject, test);
  task.contents = call.buffers;
  Execution execution = backend.execute(task);
  if (execution.is_block_sample) execution.shortfall = "only a sample of its blocks runs";
  return execution;
}

void write_result(const HostTensor& result, const std::string& name, const Options& options,
                  Report& report) {
  const std::filesystem::path path = options.out / (name + ".npy");
  if (is_read(path, options))
    throw InputError("{} is also read, so give --out another name", path.string());
  write_file(path, encode_npy(result));
  report.notes.push_back(
      fmt::format("wrote {}: {}{}", path.string(), name_of(result.dtype()), result.shape()));
}

}  // namespace

Report eval_command(const Context& context) {
  const Options& options = context.options;
  if (options.backends.size() > 1) throw InputError("eval takes one back end");
  const Workload workload = Workload::from(options, context.known);
  std::string backend(workload.subjects.empty() ? "cpu" : home_of(*workload.subjects.front()));
  if (!options.backends.empty()) backend = options.backends.front();
  const auto subject = workload.single(backend == "cpu" ? Processor::cpu : Processor::gpu);
  const Case test = given_case(*subject, workload.given.pins());
  const OpCall call = make_call(subject->op(), subject->dtype(), test);

  Report report{.command = "eval", .backends = {{backend, "the true result, rounded once"}}};
  Execution execution;
  if (backend == "oracle") {
    execution.results = subject->reference().true_results(call, subject->contract(test));
  } else {
    const DeviceSet backends({backend}, {subject});
    if (backends.all().empty()) throw Unavailable("{}", backends.why_none_runs(*subject));
    report = backends.start_report("eval");
    execution = execute(*backends.all().front(), *subject, test, call);
    if (!execution.shortfall.empty())
      throw Unavailable(
          "the case is too large for sim, unless the manifest sets a longer timeout: {}",
          execution.shortfall);
  }
  report.notes = workload.given.notes();

  Outcome outcome = execution.finding ? Outcome::failed(*execution.finding) : Outcome();
  if (!execution.finding) {
    std::vector<std::vector<HostTensor>> runs{execution.results};
    for (Deviation& deviation : execution.deviations) runs.push_back(std::move(deviation.results));
    std::vector<Outcome> judged = subject->judge(test, call, runs);
    outcome = merge_runs(execution, judged);
    for (size_t i = 0; HostTensor & result : execution.results) {
      if (subject->op().merges_leading_axes) restore_shape(result, subject->op(), workload.given);
      write_result(result, tensor::output_name(i++), options, report);
    }
  }
  // The job was to produce a result, so one that the oracle cannot fault is a success.
  if (outcome.verdict == Verdict::undecided) {
    report.notes.push_back("on this data " + reason_for(outcome));
    outcome.verdict = Verdict::pass;
  }
  report.checks.push_back(
      {backend == "oracle" ? subject->op().name : subject->target(), {Tally()}});
  report.checks.back().tallies.front().add(outcome);
  if (outcome.finding)
    record_finding(report, *subject, test, *outcome.finding, backend, options.out);
  return report;
}

}  // namespace assay
