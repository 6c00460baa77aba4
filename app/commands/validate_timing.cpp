#include "app/commands/validate_timing.h"

#include <fmt/ranges.h>

#include "app/results/findings.h"
#include "bench/fastest_knobs.h"
#include "bench/timer.h"
#include "core/catalog/selection.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

/// What the catalog would run for this case. Null if it has nothing.
std::shared_ptr<const Subject> catalog_pick(const Subject& subject, const Case& test,
                                            Processor processor, const TuningTable& tuning) {
  const OpSignature* op = subject.reference().catalog_op();
  if (op == nullptr) return nullptr;
  try {
    return std::make_shared<CatalogSubject>(
        specialize({subject.dtype(), kind_of(op->name), test.sizes}, processor, tuning));
  } catch (const InputError&) {
    return nullptr;
  }
}

/// Undecided if there is no time to give.
GateRecord::Step time_on(Hardware& device, size_t column, const Subject& subject,
                         const Workload& workload, Report& report) {
  const Options& options = workload.options;
  const Processor processor = device.processor();
  const int64_t elements =
      options.max_elements.value_or(int64_t{1} << (processor == Processor::gpu ? 24 : 21));
  const std::optional<Case> test = fastest_case(subject, device, elements, workload.given.pins());
  if (!test) return {"time", Verdict::undecided};

  const std::shared_ptr<const Subject> pick =
      catalog_pick(subject, *test, processor, workload.tuning());
  const bool is_the_pick = pick && pick->target() == subject.target();
  const Timer::Result result =
      Timer(device, {}, false).measure(subject, *test, is_the_pick ? nullptr : pick.get());
  std::ranges::copy(result.notes, std::back_inserter(report.notes));
  if (const std::optional<Finding>& finding = result.outcome.finding) {
    report.checks.back().tallies[column].add(result.outcome);
    record_timed_finding(report, subject, *test, *finding, device.name(), options.out);
    return {"time", Verdict::fail, std::string(name_of(finding->kind))};
  }
  if (!result.measurement) return {"time", Verdict::undecided};

  const Measurement& m = report.benchmarks.emplace_back(*result.measurement);
  std::string line = fmt::format("{} on {}", format_time(m.timing.nanoseconds), m.backend);
  if (!m.peers.empty())
    line += ", where the catalog's pick takes " + format_time(m.peers.front().timing.nanoseconds);
  if (is_the_pick) line += ", where it is the catalog's pick";
  return {"time", Verdict::pass, line};
}

}  // namespace

GateRecord::Step time_validated(const Subject& subject, const Workload& workload,
                                const DeviceSet& devices, Report& report) {
  std::vector<std::string> lines;
  for (Hardware* device : devices.hardware()) {
    if (!can_run(device->name(), subject) || !subject.usage().suits(device->processor())) continue;
    const auto note = [&](const Error& error) {
      report.notes.push_back(fmt::format("no time on {}: {}", device->name(), error.what()));
    };
    try {
      GateRecord::Step step =
          time_on(*device, devices.column_of(*device), subject, workload, report);
      if (step.verdict == Verdict::fail) return step;
      if (step.verdict == Verdict::pass) lines.push_back(std::move(step.detail));
    } catch (const Unavailable& error) {
      note(error);
    } catch (const DeviceError& error) {
      note(error);
    }
  }
  if (lines.empty()) return {"time", Verdict::undecided, "it was not timed"};
  return {"time", Verdict::pass, fmt::to_string(fmt::join(lines, "; "))};
}

}  // namespace assay
