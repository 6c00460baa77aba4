#include "core/sim/parallel_blocks.h"

#include <atomic>

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"

namespace assay::sim {
namespace {

using RunnerMaker = std::function<std::unique_ptr<BlockRunner>(Machine&)>;

/// A launch with fewer steps left takes a few milliseconds on one thread.
constexpr double kLeastSteps = 0x1p18;
/// A thread takes about so many steps at a time, and so many such batches before all have to meet.
constexpr int64_t kStepsInBatch = int64_t{1} << 14;
constexpr int64_t kBatchesInWave = 128;
/// A wave ends early if it has taken twice the steps that were expected, or deferred this much.
constexpr size_t kMostDeferred = size_t{1} << 20;

/// What some blocks in a row have done that has to take effect in order.
struct Batch {
  std::vector<int64_t> steps;
  Epoch epochs = 0;
  std::vector<ShadowBuffer::Effects> effects;
  BlockRunner::Deferred deferred;
};

/// What the threads of a wave tell each other.
struct Wave {
  int64_t most_steps;
  std::atomic<size_t> next_batch = 0;
  std::atomic<size_t> deferred = 0;
  std::atomic<int64_t> steps = 0;
  std::atomic<bool> has_failed = false;

  /// Throws NeedsOrder if there is no use in going on.
  void count_steps(int64_t more) {
    steps += more;
    if (steps > most_steps || has_failed) throw NeedsOrder();
  }
};

/// One thread's share of the GPU: its own time and shared memory, and forks of global memory.
class Worker {
 public:
  Worker(const Machine& whole, const RunnerMaker& make)
      : machine_(&whole), runner_(make(machine_)) {}

  Batch run(int64_t first, int64_t end, Wave& wave) {
    Batch batch;
    const Epoch start = machine_.timeline.now();
    int64_t uncounted = 0;
    for (int64_t block = first; block < end; ++block) {
      batch.steps.push_back(runner_->run(block));
      for (ShadowBuffer* buffer : machine_.reached()) buffer->end_turn();
      // Later blocks may take far longer than those by which the batch was measured.
      uncounted += batch.steps.back();
      if (uncounted > kStepsInBatch || block + 1 == end)
        wave.count_steps(std::exchange(uncounted, 0));
    }
    batch.epochs = machine_.timeline.now() - start;
    batch.effects = machine_.take_effects();
    batch.deferred = runner_->take_deferred();
    return batch;
  }

  void join_whole() const { machine_.join_whole(); }

 private:
  Machine machine_;
  std::unique_ptr<BlockRunner> runner_;
};

class Workers {
 public:
  Workers(const Machine& machine, const Headway& headway, const RunnerMaker& make)
      : machine_(machine),
        make_(make),
        blocks_(headway.all_blocks),
        steps_left_(headway.most_steps - headway.steps),
        batch_blocks_(ceil_div(kStepsInBatch * headway.blocks, headway.steps)),
        workers_(available_threads()) {}

  /// Runs some of the batches from this block on, with none left out between them.
  std::vector<Batch> run_wave(int64_t first) {
    std::vector<Batch> batches(
        std::min(ceil_div(blocks_ - first, batch_blocks_), kBatchesInWave * std::ssize(workers_)));
    Wave wave{steps_left_};
    parallel_shares(std::ssize(workers_), [&](int64_t own, int64_t /*end*/) {
      try {
        work(workers_[own], first, batches, wave);
      } catch (const std::exception&) {
        wave.has_failed = true;
      }
    });
    for (const std::unique_ptr<Worker>& worker : workers_) {
      if (worker) worker->join_whole();
    }
    if (wave.has_failed) throw NeedsOrder();
    steps_left_ -= wave.steps;
    batches.resize(std::min(batches.size(), wave.next_batch.load()));
    return batches;
  }

 private:
  void work(std::unique_ptr<Worker>& worker, int64_t first, std::span<Batch> batches, Wave& wave) {
    const int64_t enough_steps = 2 * kStepsInBatch * kBatchesInWave * std::ssize(workers_);
    while (!wave.has_failed && wave.steps < enough_steps && wave.deferred < kMostDeferred) {
      const size_t index = wave.next_batch++;
      if (index >= batches.size()) return;
      if (!worker) worker = std::make_unique<Worker>(machine_, make_);
      const int64_t begin = first + static_cast<int64_t>(index) * batch_blocks_;
      batches[index] = worker->run(begin, std::min(begin + batch_blocks_, blocks_), wave);
      wave.deferred += batches[index].deferred.count;
    }
  }

  const Machine& machine_;
  const RunnerMaker& make_;
  int64_t blocks_;
  int64_t steps_left_;
  int64_t batch_blocks_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace

bool may_run_in_parallel(const Machine& machine, const Headway& headway) {
  return headway.all_blocks - headway.blocks > 1 &&
         headway.steps_in_all() > static_cast<double>(headway.steps) + kLeastSteps &&
         available_threads() > 1 && machine.can_fork();
}

void run_in_parallel(Machine& machine, const Headway& headway, const RunnerMaker& make_runner,
                     const std::function<void(std::span<const int64_t>)>& on_end) {
  Workers workers(machine, headway, make_runner);
  for (int64_t next = headway.blocks; next < headway.all_blocks;) {
    for (const Batch& batch : workers.run_wave(next)) {
      on_end(batch.steps);
      next += std::ssize(batch.steps);
      machine.timeline.skip(batch.epochs);
      for (const ShadowBuffer::Effects& effects : batch.effects) effects.commit();
      batch.deferred.commit();
    }
  }
  machine.forked_blocks += headway.all_blocks - headway.blocks;
}

}  // namespace assay::sim
