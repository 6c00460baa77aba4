#include "core/sim/ptx/parallel_blocks.h"

#include <atomic>

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "core/sim/ptx/block.h"

namespace assay::ptx {
namespace {

/// A launch with fewer steps left takes a few milliseconds on one thread.
constexpr double kLeastSteps = 0x1p18;
/// A thread takes about so many steps at a time, and so many such batches before all have to meet.
constexpr int64_t kStepsInBatch = int64_t{1} << 14;
constexpr int64_t kBatchesInWave = 128;
/// The atomics that may wait for the end of a wave.
constexpr size_t kMostUpdates = size_t{1} << 20;

/// What some blocks in a row have done that has to take effect in order.
struct Batch {
  std::vector<int64_t> steps;
  int64_t instructions = 0;
  sim::Epoch ticks = 0;
  std::vector<ShadowBuffer::Effects> effects;
  std::vector<Update> updates;
};

/// One thread's share of the GPU: its own time and shared memory, and forks of global memory.
class Worker {
 public:
  explicit Worker(const Grid& whole)
      : machine_(&whole.machine),
        grid_(whole.code, whole.launch, whole.arguments, machine_),
        block_(grid_, 0) {
    grid_.reconverges = whole.reconverges;
    grid_.starts_early = whole.starts_early;
  }

  Batch run(int64_t first, int64_t end, int64_t block_steps) {
    Batch batch;
    const sim::Epoch start = machine_.timeline.now();
    for (int64_t index = first; index < end; ++index) {
      block_.start(index);
      if (!block_.run(block_steps)) throw sim::NeedsOrder();
      machine_.end_turn();
      batch.steps.push_back(block_.steps());
    }
    batch.instructions = std::exchange(grid_.instructions, 0);
    batch.ticks = machine_.timeline.now() - start;
    batch.effects = machine_.take_effects();
    batch.updates = std::exchange(grid_.updates, {});
    return batch;
  }

  void join_whole() { machine_.join_whole(); }

 private:
  sim::Machine machine_;
  Grid grid_;
  Block block_;
};

class Pool {
 public:
  Pool(const Grid& grid, int64_t batch_blocks, int64_t block_steps)
      : grid_(grid),
        batch_blocks_(batch_blocks),
        block_steps_(block_steps),
        workers_(available_threads()) {}

  /// Runs some of the batches from this block on, with none left out between them.
  std::vector<Batch> run_wave(int64_t first) {
    std::vector<Batch> batches(std::min(ceil_div(grid_.launch.grid.count() - first, batch_blocks_),
                                        kBatchesInWave * std::ssize(workers_)));
    next_ = 0;
    updates_ = 0;
    parallel_shares(std::ssize(workers_), [&](int64_t own, int64_t /*end*/) {
      try {
        work(workers_[own], first, batches);
      } catch (const std::exception&) {
        has_failed_ = true;
      }
    });
    for (const std::unique_ptr<Worker>& worker : workers_) {
      if (worker) worker->join_whole();
    }
    if (has_failed_) throw sim::NeedsOrder();
    batches.resize(std::min(batches.size(), next_.load()));
    return batches;
  }

 private:
  void work(std::unique_ptr<Worker>& worker, int64_t first, std::span<Batch> batches) {
    while (!has_failed_ && updates_ < kMostUpdates) {
      const size_t index = next_++;
      if (index >= batches.size()) return;
      if (!worker) worker = std::make_unique<Worker>(grid_);
      const int64_t begin = first + static_cast<int64_t>(index) * batch_blocks_;
      batches[index] = worker->run(
          begin, std::min(begin + batch_blocks_, grid_.launch.grid.count()), block_steps_);
      updates_ += batches[index].updates.size();
    }
  }

  const Grid& grid_;
  int64_t batch_blocks_;
  int64_t block_steps_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::atomic<size_t> next_;
  std::atomic<size_t> updates_;
  std::atomic<bool> has_failed_;
};

}  // namespace

bool may_run_in_parallel(const Grid& grid, int64_t blocks_done) {
  const int64_t left = grid.launch.grid.count() - blocks_done;
  const double steps_left = static_cast<double>(grid.steps) / static_cast<double>(blocks_done) *
                            static_cast<double>(left);
  const auto listens = [](const Reach& reach) {
    return reach.acquires && reach.space == Space::global;
  };
  const Code& code = grid.code;
  return left > 1 && steps_left > kLeastSteps && available_threads() > 1 &&
         grid.machine.can_fork() && !code.has<Load>(listens) && !code.has<Atomic>(listens) &&
         !code.has<Print>([](const Print& /*print*/) { return true; }) &&
         !code.has<ReadSpecial>(
             [](const ReadSpecial& read) { return read.kind == ReadSpecial::clock; });
}

void run_in_parallel(Grid& grid, int64_t first, int64_t block_steps,
                     const std::function<void(std::span<const int64_t>)>& on_end) {
  Pool pool(grid, ceil_div(kStepsInBatch * first, grid.steps), block_steps);
  for (int64_t next = first; next < grid.launch.grid.count();) {
    for (const Batch& batch : pool.run_wave(next)) {
      on_end(batch.steps);
      next += std::ssize(batch.steps);
      for (const int64_t steps : batch.steps) grid.steps += steps;
      grid.instructions += batch.instructions;
      grid.machine.timeline.skip(batch.ticks);
      for (const ShadowBuffer::Effects& effects : batch.effects) effects.commit();
      for (const Update& update : batch.updates) update.apply(Space::global);
    }
  }
}

}  // namespace assay::ptx
