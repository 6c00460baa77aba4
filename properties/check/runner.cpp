#include "properties/check/runner.h"

#include <deque>

#include "core/base/util/parallel.h"
#include "properties/check/stages.h"

namespace assay {

std::vector<size_t> able_devices(const CaseSource& source, const Devices& devices) {
  const std::shared_ptr<const Subject> subject = source.subject();
  std::vector<size_t> able;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (!subject || can_run(devices[i]->name(), *subject)) able.push_back(i);
  }
  return able;
}

std::vector<CheckResult> check(const CaseSources& sources, const Devices& devices,
                               const CheckOptions& options) {
  std::deque<Stages> all;
  std::vector<Stages*> running;
  std::vector<Assignment> assignments;
  for (const auto& source : sources) {
    if (std::optional<Assignment> assignment = all.emplace_back(source, devices, options).begin()) {
      running.push_back(&all.back());
      assignments.push_back(std::move(*assignment));
    }
  }

  Pacing pacing{options.time_limit, options.revisits_knobs};
  if (options.on_progress)
    pacing.on_progress = [&](int64_t done) { options.on_progress("cases", done); };
  std::vector<CaseResults> generated = run_assignments(
      assignments, devices,
      {options.sampling, options.counts_traits, options.needs_edges, options.is_known}, pacing);
  parallel_ranges(std::ssize(running), 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) running[i]->take_in(std::move(generated[i]));
  });

  std::vector<CheckResult> results;
  for (Stages& stages : all) results.push_back(std::move(stages).finish());
  return results;
}

void conclude(const CaseSource& source, const Sampling& sampling,
              const std::vector<std::string>& devices, CheckResult& result) {
  decide(source, devices, result);
  const std::shared_ptr<const Subject> subject = source.subject();
  if (subject && subject->domain().is_stated() && result.verdict == Verdict::pass) {
    name_gaps(*subject, sampling, edges_of(*subject, sampling),
              result.reach[result.deciding_device.value_or(devices.size() - 1)], {}, result);
  }
}

}  // namespace assay
