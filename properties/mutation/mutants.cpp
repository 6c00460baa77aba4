#include "properties/mutation/mutants.h"

#include <algorithm>
#include <atomic>

#include "core/base/error.h"
#include "core/base/util/parallel.h"
#include "core/codegen/compile.h"
#include "core/device/sim/simulator.h"
#include "properties/cases/random.h"
#include "properties/check/runner.h"
#include "properties/mutation/excuses.h"
#include "properties/mutation/usual_practice.h"

namespace assay {
namespace {

/// It keeps its entry's target, and so meets the same cases.
std::shared_ptr<const CatalogSubject> make_mutant(const CatalogSubject& original,
                                                  const Mutation& mutation) {
  const Entry entry{original.entry()->descriptor,
                    mutation.apply(original.entry()->program.kernel())};
  return std::make_shared<CatalogSubject>(original.instance(),
                                          [own = entry](const Instance&) { return own; });
}

/// A quick check has one batch of cases. A full one has them all, and those at the kernel's edges.
enum Thoroughness : uint8_t { quick, full };

CheckResult simulate(const std::shared_ptr<const Subject>& subject, const MutationOptions& options,
                     Thoroughness thoroughness = full) {
  CheckOptions settings{.sampling = options.sampling, .cases = options.cases, .shrinks = false};
  if (thoroughness == quick) {
    settings.cases = std::min(settings.cases, kCasesPerBatch);
  } else {
    settings.default_steps = HUGE_VAL;
    settings.most_elements = options.sampling.max_elements;
    settings.needs_edges = true;
  }
  Simulator simulator;
  CheckResult result;
  // The other threads have mutants of their own.
  on_this_thread([&] { result = check(Subjects{subject}, {&simulator}, settings).front(); });
  if (result.cases == 0) throw InputError("{} does not suit the sizes given", subject->target());
  return result;
}

/// One of each kind, as some are rare, and then any.
std::vector<Mutation> sample_of(const std::vector<Mutation>& all, const std::string& target,
                                const MutationOptions& options) {
  std::set<MutationKind> seen;
  std::vector<Mutation> chosen;
  std::vector<Mutation> others;
  for (const Mutation& mutation :
       Random(target, options.sampling.seed, Random::placed, 0).shuffled(all))
    (seen.insert(mutation.kind).second ? chosen : others).push_back(mutation);
  std::ranges::move(others, std::back_inserter(chosen));
  chosen.resize(std::min(chosen.size(), options.most_per_kernel));
  std::ranges::stable_sort(chosen, {}, &Mutation::place);
  return chosen;
}

/// An entry, once it is known to pass.
struct Original {
  std::shared_ptr<const CatalogSubject> subject;
  std::string code;

  const ir::Kernel& kernel() const { return subject->entry()->program.kernel(); }
};

std::vector<HostTensor> results_of(const Subject& subject, const Case& test) {
  Task task = task_for(subject, test);
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  task.contents = call.buffers;
  return Simulator().execute(task).results;
}

/// Whether the mutant gives the original's very bits in each case, as the excuse says it does.
bool bears_out(const Excuse& excuse, const Subject& original, const Subject& mutant,
               const MutationOptions& options) {
  for (int64_t index = 0; index < options.cases; ++index) {
    std::optional<Case> test = generate_case(original, options.sampling, index);
    if (!test) continue;
    const std::vector<HostTensor> results = results_of(mutant, *test);
    if (results == results_of(original, *test)) continue;
    for (const BufferSpec& spec : original.op().buffers) test->offsets[spec.name] = 1;
    if (!excuse.may_take_general_path || results != results_of(original, *test)) return false;
  }
  return true;
}

MutantRecord try_mutant(const Original& original, const Mutation& mutation,
                        const MutationOptions& options) {
  const std::shared_ptr<const CatalogSubject> mutant = make_mutant(*original.subject, mutation);
  MutantRecord record{mutant->target(), mutant->op().name, std::string(name_of(mutation.kind)),
                      mutation.description};
  // Most die at once, for less than a compile costs.
  std::optional<Failure> failure = simulate(mutant, options, quick).failure;
  if (!failure && codegen::compile_to_ptx(mutant->entry()->program.kernel()) == original.code) {
    record.fate = MutantRecord::identical;
    return record;
  }
  if (!failure) failure = simulate(mutant, options).failure;
  record.fails_usual_test = !passes_usual_test(*mutant, options.worker);
  if (failure) {
    record.fate = MutantRecord::killed;
    record.reason = name_of(failure->finding.kind);
    return record;
  }
  const std::optional<Excuse> excuse = find_excuse(original.kernel(), mutation);
  if (!excuse || record.fails_usual_test) return record;
  on_this_thread([&] {
    if (!bears_out(*excuse, *original.subject, *mutant, options)) return;
    record.fate = MutantRecord::excused;
    record.reason = excuse->reason;
  });
  return record;
}

}  // namespace

std::vector<Instance> instances_to_mutate(const Subject& subject, const Knobs& pinned) {
  const Instance& own = subject.info().instance.value();
  if (subject.knobs().empty()) return {own};
  const Knobs scalars{{"threads_x", 7}, {"threads_y", 3},  {"vector", 1},
                      {"items", 3},     {"capacity", 100}, {"streaming", 0}};
  const Knobs vectors{{"threads_x", 96}, {"threads_y", 2},   {"vector", 4},
                      {"items", 1},      {"capacity", 1000}, {"streaming", 0}};
  std::vector<Instance> instances;
  for (const Knobs& wanted : {scalars, vectors}) {
    Knobs knobs = pinned;
    for (const auto& [name, choices] : subject.knobs()) {
      const auto distance = [goal = wanted.contains(name) ? wanted.at(name) : 1](int64_t choice) {
        return std::abs(choice - goal);
      };
      knobs.emplace(name, std::ranges::min(choices, {}, distance));
    }
    if (!subject.ranges(knobs)) continue;
    Instance instance = own;
    instance.schedule = instance.schedule.with(knobs);
    if (std::ranges::count(instances, instance) == 0) instances.push_back(std::move(instance));
  }
  return instances;
}

std::vector<MutantRecord> try_mutants(const std::vector<Instance>& instances,
                                      const MutationOptions& options) {
  std::vector<Original> originals(instances.size());
  parallel_ranges(std::ssize(instances), 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const auto subject = std::make_shared<const CatalogSubject>(instances[i]);
      // Or else all its mutants would count as killed.
      if (simulate(subject, options).verdict != Verdict::pass ||
          !passes_usual_test(*subject, options.worker))
        throw InputError("{} does not pass as it is, so it has no mutants: check it first",
                         subject->target());
      originals[i] = {subject, codegen::compile_to_ptx(subject->entry()->program.kernel())};
    }
  });
  std::vector<std::pair<const Original*, Mutation>> mutations;
  for (const Original& original : originals) {
    for (Mutation& mutation :
         sample_of(mutations_of(original.kernel()), original.subject->target(), options))
      mutations.emplace_back(&original, std::move(mutation));
  }

  std::vector<MutantRecord> records(mutations.size());
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  parallel_ranges(thread_count(), 1, [&](int64_t /*first*/, int64_t /*end*/) {
    for (size_t i = next++; i < mutations.size(); i = next++) {
      records[i] = try_mutant(*mutations[i].first, mutations[i].second, options);
      const std::scoped_lock lock(mutex);
      if (options.on_progress) options.on_progress(i + 1, mutations.size());
    }
  });
  return records;
}

}  // namespace assay
