#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/workload/workload.h"
#include "core/base/error.h"
#include "properties/mutation/mutants.h"

namespace assay {
namespace {

/// An op or a glob matches many entries of one variant, and its sweep stands for them all.
std::vector<Instance> chosen_instances(const Workload& workload) {
  const Subjects& entries = workload.subjects;
  for (const auto& subject : entries) {
    if (!subject->info().instance)
      throw InputError("{} is no catalog entry, so it cannot be mutated", subject->target());
  }
  std::vector<Instance> instances;
  for (const auto& entry : entries) {
    const Instance& own = *entry->info().instance;
    const auto sweep = std::ranges::find_if(entries, [&](const auto& other) {
      const Instance& theirs = *other->info().instance;
      return !other->knobs().empty() && theirs.family == own.family &&
             theirs.schedule.variant == own.schedule.variant;
    });
    if (sweep == entries.end() || *sweep == entry)
      std::ranges::move(instances_to_mutate(*entry, workload.given.pins().knobs),
                        std::back_inserter(instances));
  }
  return instances;
}

}  // namespace

Report mutate_command(const Context& context) {
  const Options& options = context.options;
  const Workload workload = Workload::from(options, context.known);
  workload.refuse_random_programs();
  const std::vector<Instance> instances = chosen_instances(workload);
  Report report{.command = "mutate", .seed = options.seed};

  Progress progress(context.terminal);
  MutationOptions settings{.sampling = {.seed = options.seed, .pins = workload.given.pins()},
                           .worker = this_program(),
                           .on_progress = [&](size_t done, size_t all) {
                             progress.show(fmt::format("mutant {} of {}", done, all));
                           }};
  settings.sampling.pins.knobs.clear();
  settings.sampling.max_elements = options.max_elements.value_or(settings.sampling.max_elements);
  settings.cases = options.cases.value_or(settings.cases);
  settings.most_per_kernel = options.mutants.value_or(settings.most_per_kernel);
  report.mutants = try_mutants(instances, settings);
  if (report.mutants.empty()) throw Unavailable("nothing chosen takes the knobs given");
  return report;
}

}  // namespace assay
