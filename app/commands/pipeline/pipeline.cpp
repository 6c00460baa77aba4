#include "app/commands/pipeline/pipeline.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/target_prefix.h"

namespace assay {

Pipeline::Pipeline(const Context& context, std::string command)
    : options_(context.options),
      recorder_(context.recorder),
      known_(*context.known_findings),
      workload_(Workload::from(options_, context.known)),
      backends_(options_.backends, workload_.subjects),
      report_(backends_.start_report(std::move(command))),
      progress_(context.terminal) {
  const auto is_isolated = [](const auto& subject) { return subject->usage().needs_isolation; };
  if (std::ranges::any_of(workload_.subjects, is_isolated) &&
      (options_.peers || workload_.has_random_programs))
    throw InputError(
        "a manifest goes with neither --peers nor random programs: `assay validate` times it "
        "beside the catalog");
  report_.seed = options_.seed;
  std::ranges::copy(workload_.given.notes(), std::back_inserter(report_.notes));
  for (const std::string& target : workload_.tuned_picks)
    report_.notes.push_back(
        fmt::format("{} was picked by {}", short_target(target), options_.tuning_file().string()));
}

Report Pipeline::finish() { return std::move(report_); }

}  // namespace assay
