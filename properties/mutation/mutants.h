#pragma once

#include "core/device/worker/worker.h"
#include "properties/cases/case_source.h"
#include "properties/subjects/catalog/catalog_subject.h"
#include "reports/records/mutant.h"

namespace assay {

struct MutationOptions {
  Sampling sampling;
  /// For the usual test, which runs each mutant on the CPU.
  WorkerCommand worker;
  /// That a mutant must pass to survive.
  int64_t cases = 500;
  /// A kernel with more gives a sample, which the seed decides.
  size_t most_per_kernel = 30;
  /// Called with the mutants done and their number, from any thread but never from two at once.
  std::function<void(size_t, size_t)> on_progress;
};

/// The entries that stand for a sweep: one with scalars in a few threads, and one with vectors in
/// several warps. Any other entry stands for itself.
std::vector<Instance> instances_to_mutate(const Subject& subject, const Knobs& pinned);

/// Runs the ordinary cases on each mutant in the simulator, and the usual test. Throws
/// InputError if an entry fails either as it is.
std::vector<MutantRecord> try_mutants(const std::vector<Instance>& instances,
                                      const MutationOptions& options);

}  // namespace assay
