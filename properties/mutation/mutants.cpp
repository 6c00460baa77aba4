#include "properties/mutation/mutants.h"

#include <algorithm>
#include <atomic>

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/codegen/compile.h"
#include "core/sim/simulator.h"
#include "properties/dice.h"
#include "properties/mutation/excuses.h"
#include "properties/mutation/usual_practice.h"
#include "properties/trial.h"

namespace assay {
namespace {

/// Keeps its entry's target, and so meets the same cases.
class Mutant final : public CatalogSubject {
 public:
  Mutant(const CatalogSubject& original, const Mutation& mutation)
      : CatalogSubject(original.instance()),
        entry_{original.entry()->descriptor, mutation.apply(original.entry()->program.kernel())} {}

 private:
  Entry build(const Instance& /*instance*/) const override { return entry_; }

  Entry entry_;
};

std::optional<Finding> first_finding(const Subject& subject, const MutationOptions& options,
                                     int64_t first, int64_t end) {
  Simulator simulator;
  for (int64_t index = first; index < std::min(end, options.cases); ++index) {
    const std::optional<Case> test = generate_case(subject, options.sampling, index);
    if (!test) throw InputError("{} does not suit the sizes given", subject.target());
    if (auto finding = run_trial(subject, *test, {&simulator}).front().finding) return finding;
  }
  return std::nullopt;
}

/// One of each kind, as some are rare, and then any.
std::vector<Mutation> sample_of(const std::vector<Mutation>& all, const std::string& target,
                                const MutationOptions& options) {
  std::set<MutationKind> seen;
  std::vector<Mutation> chosen;
  std::vector<Mutation> others;
  for (const Mutation& mutation :
       Dice(target, options.sampling.seed, Dice::placed, 0).shuffled(all))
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

MutantRecord try_mutant(const Original& original, const Mutation& mutation,
                        const MutationOptions& options) {
  const Mutant mutant(*original.subject, mutation);
  MutantRecord record{mutant.target(), mutant.op().name, std::string(name_of(mutation.kind)),
                      mutation.description};
  // Most die at once, for less than a compile costs.
  std::optional<Finding> finding = first_finding(mutant, options, 0, kCasesPerBatch);
  if (!finding && codegen::compile_to_ptx(mutant.entry()->program.kernel()) == original.code) {
    record.fate = MutantRecord::identical;
    return record;
  }
  if (!finding) finding = first_finding(mutant, options, kCasesPerBatch, options.cases);
  record.fails_usual_test = !passes_usual_test(mutant);
  if (finding) {
    record.fate = MutantRecord::killed;
    record.reason = name_of(finding->kind);
  } else if (const auto excuse = record.fails_usual_test
                                     ? std::nullopt
                                     : find_excuse(original.kernel(), mutation)) {
    record.fate = MutantRecord::excused;
    record.reason = *excuse;
  }
  return record;
}

}  // namespace

std::vector<Instance> instances_to_mutate(const CatalogSubject& subject, const Knobs& pinned) {
  if (subject.knobs().empty()) return {subject.instance()};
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
    if (!subject.domain(knobs)) continue;
    Instance instance = subject.instance();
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
      if (first_finding(*subject, options, 0, options.cases) || !passes_usual_test(*subject))
        throw InputError("{} fails as it is, so it has no mutants: check it first",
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
