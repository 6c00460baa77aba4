#include "app/workload/workload.h"

#include <algorithm>

#include "app/workload/matching.h"
#include "app/workload/own_tuning.h"
#include "core/base/error.h"
#include "core/catalog/selection.h"
#include "properties/subjects/catalog/catalog_subject.h"
#include "properties/subjects/program/random_programs.h"

namespace assay {
namespace {

/// What the catalog would pick for the op, bent to the knobs and variant that were set.
std::shared_ptr<const CatalogSubject> specialized(const OpSignature& op, DType dtype,
                                                  const Given& given, const std::string& variant,
                                                  Processor processor, const TuningTable& table) {
  const Family& family = family_of(op.name);
  Request request{dtype, kind_of(op.name), given.pins().sizes_for(op)};
  request.sizes.insert(family.typical_sizes.begin(), family.typical_sizes.end());
  if (!given.pins().knobs.empty() || !variant.empty()) {
    request.schedule = adapt_schedule(request, processor, variant, given.pins().knobs);
  }
  return std::make_shared<CatalogSubject>(specialize(request, processor, table));
}

/// An op that is named with all its sizes also stands for the kernels that would be picked for
/// them.
void add_specializations(const OpSignature& op, Workload& workload) {
  const Given& given = workload.given;
  Subjects& subjects = workload.subjects;
  const Sizes sizes = given.pins().sizes_for(op);
  const auto is_known = [&](const SizeSpec& size) {
    return size.default_value || sizes.contains(size.name);
  };
  if (!std::ranges::all_of(op.sizes, is_known)) return;
  const bool is_bent = !given.pins().knobs.empty() || !given.variant().empty();
  const TuningTable table = is_bent ? TuningTable() : workload.tuning();
  const auto pick = [&](DType dtype, Processor processor) {
    const auto subject = specialized(op, dtype, given, given.variant(), processor, table);
    const bool suits = subject->instance().variant().suits(processor);
    if (!given.wants(*subject) || (is_bent && !suits)) return;
    workload.picks.emplace(subject->target(), processor);
    if (std::ranges::count(table, subject->instance(), &TunedSchedule::instance) > 0)
      workload.tuned_picks.insert(subject->target());
    if (std::ranges::count(subjects, subject->target(), &Subject::target) == 0)
      subjects.push_back(subject);
  };
  for (const DType dtype : family_of(op.name).variants.front().dtypes) {
    for (const Processor processor : {Processor::gpu, Processor::cpu}) {
      try {
        pick(dtype, processor);
      } catch (const InputError&) {
        // What was set may be meant for another op, dtype or processor, or for a sweep.
        if (!is_bent) throw;
      }
    }
  }
}

}  // namespace

Workload Workload::from(const Options& options, const Subjects& known, bool may_lack_table) {
  // The default table is read only when a pick is made.
  std::optional<TuningTable> table;
  if (!options.tuning.empty()) table = own_tuning(options, may_lack_table);
  std::vector<std::string> words = options.what;
  const bool has_random_programs = std::erase(words, kRandomPrograms) > 0;
  if (has_random_programs && !options.inputs.empty())
    throw InputError("random programs make their own inputs: leave out --input");
  const Subjects matched = options.what.empty() ? known : match_subjects(words, known);
  const bool is_op = options.what.size() == 1 && find_op(options.what.front()) != nullptr;
  Workload workload{
      options, matched, {options, matched, has_random_programs}, is_op, has_random_programs};
  workload.table = std::move(table);
  for (const std::string& word : options.what) {
    if (const OpSignature* op = find_op(word)) add_specializations(*op, workload);
  }
  Subjects& subjects = workload.subjects;
  const bool has_files = std::ranges::any_of(
      subjects, [](const auto& s) { return s->info().program_text || s->info().manifest_file; });
  std::erase_if(subjects, [&](const auto& subject) { return !workload.given.wants(*subject); });
  if (subjects.empty() && !has_random_programs) {
    throw Unavailable("nothing chosen has that dtype and variant; {}",
                      has_files ? "a .tensor file or a manifest states its own dtypes"
                                : "`assay list` shows what there is");
  }
  return workload;
}

const TuningTable& Workload::tuning() const {
  if (!table) table = own_tuning(options, true);
  return *table;
}

void Workload::keep_picks(const std::set<Processor>& processors) {
  std::set<std::string> picked_ops;
  for (const auto& subject : subjects) {
    if (std::ranges::count(picks, subject->target(), [](const auto& pick) { return pick.first; }) >
        0)
      picked_ops.insert(subject->op().name);
  }
  std::erase_if(subjects, [&](const auto& subject) {
    const auto is_picked = [&](Processor processor) {
      return picks.contains({subject->target(), processor});
    };
    const auto is_named = [&](const std::string& word) {
      return glob_matches(word, subject->target());
    };
    return picked_ops.contains(subject->op().name) && subject->info().instance &&
           std::ranges::none_of(options.what, is_named) &&
           std::ranges::none_of(processors, is_picked);
  });
}

Workload Workload::for_campaign(Options options, const Subjects& known) {
  if (options.what.empty() && options.settings.empty() && options.inputs.empty())
    options.what = {"*", std::string(kRandomPrograms)};
  // A campaign and its jobs must make the same picks, whatever their threads.
  options.jobs = 0;
  return from(options, known);
}

CaseSources Workload::sources() const {
  CaseSources all = sources_of(subjects);
  if (has_random_programs) all.push_back(std::make_shared<RandomPrograms>(given.dtypes()));
  return all;
}

void Workload::refuse_random_programs() const {
  if (has_random_programs)
    throw InputError("random programs can only be checked: name a .tensor file");
}

std::shared_ptr<const Subject> Workload::single(Processor processor) const {
  refuse_random_programs();
  if (const Knobs& knobs = given.pins().knobs; knobs.contains("for_gpu"))
    processor = knobs.at("for_gpu") != 0 ? Processor::gpu : Processor::cpu;
  if (subjects.front()->usage().only_on) return subjects.front();
  auto chosen =
      *std::ranges::find_if(subjects, [&](const auto& s) { return s->usage().suits(processor); });
  const Subject& first = *chosen;
  if (is_op)
    return specialized(first.op(), given.dtype().value_or(first.dtype()), given, given.variant(),
                       processor, tuning());
  if (subjects.size() > 1 && !first.info().program_text)
    throw InputError("that matches {} entries: name one op or one target", subjects.size());
  const std::optional<Instance>& sweep = first.info().instance;
  if (sweep && !first.knobs().empty())
    return specialized(first.op(), first.dtype(), given, sweep->schedule.variant, processor,
                       tuning());

  Named<int64_t> settings = given.pins().sizes_for(first.op());
  if (first.takes(given.pins().knobs, settings)) return chosen;
  settings.insert(given.pins().knobs.begin(), given.pins().knobs.end());
  std::string listed;
  for (const auto& [name, value] : settings) listed += fmt::format(" {}={}", name, value);
  throw InputError("{} does not take{}", first.target(), listed);
}

}  // namespace assay
