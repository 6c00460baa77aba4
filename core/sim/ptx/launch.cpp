// Blocks run as if one at a time, in order. Only when one waits for another do several exist at
// once.

#include "core/sim/ptx/launch.h"

#include "core/sim/fault.h"
#include "core/sim/ptx/block.h"
#include "core/sim/ptx/block_sample.h"
#include "core/sim/ptx/parallel_blocks.h"

namespace assay::ptx {
namespace {

/// Enough for a fair idea of the average block.
constexpr int64_t kTrialSteps = int64_t{1} << 15;

/// If registers allow.
int64_t most_resident(const Grid& grid) {
  const sim::Architecture& gpu = grid.machine.architecture;
  return gpu.processors *
         std::max<int64_t>(gpu.resident_blocks(grid.launch.block.count(), grid.shared_bytes()), 1);
}

class Scheduler {
 public:
  Scheduler(Grid& grid, LaunchOptions options, bool keeps_order)
      : grid_(grid),
        options_(std::move(options)),
        keeps_order_(keeps_order),
        count_(grid.launch.grid.count()) {
    if (ShadowBuffer* result = watched_result(grid.machine))
      sample_.emplace(grid_, *result, record_, [this](int64_t index) { run_alone(index); });
  }
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { grid_.machine.steps += grid_.steps; }

  LaunchRecord run() && {
    const int64_t room = most_resident(grid_);
    for (int64_t next = 0; next < count_ || !waiting_.empty();) {
      if (next < count_ && waiting_.empty() && would_overrun(next, grid_.steps)) {
        if (!sample_) throw sim::Abandoned("it has too many blocks to run them all");
        sample_->take(next, grid_.steps + options_.launch_steps / 8);
        break;
      }
      // It is asked once, and only if no block has had to wait.
      if (grid_.steps > kTrialSteps && !std::exchange(keeps_order_, true) && places_.size() == 1 &&
          waiting_.empty() && may_run_in_parallel(grid_, next)) {
        run_in_parallel(grid_, next, options_.block_steps,
                        [this](std::span<const int64_t> steps) { count_blocks(steps); });
        break;
      }
      if (next < count_ && std::ssize(waiting_) < room) {
        start(next++);
      } else {
        resume_oldest(next);
      }
    }
    record_.instructions = grid_.instructions;
    return std::move(record_);
  }

 private:
  void start(int64_t index) {
    if (idle_.empty()) idle_.push_back(&places_.emplace_back(grid_, places_.size()));
    Block& block = *idle_.back();
    idle_.pop_back();
    block.start(index);
    last_progress_ = grid_.steps;
    give_turn(block);
  }

  void resume_oldest(int64_t started) {
    Block& block = *waiting_.front();
    waiting_.pop_front();
    if (grid_.steps - last_progress_ > options_.block_steps) {
      block.fail_endless(
          started == count_
              ? "waiting for a write that no thread makes"
              : fmt::format("waiting while only {} of the {} blocks fit on the {} at once",
                            waiting_.size() + 1, count_, grid_.machine.architecture.card.data()));
    }
    block.resume();
    give_turn(block);
  }

  void give_turn(Block& block) {
    if (!waiting_.empty() && grid_.steps > 2 * options_.launch_steps)
      throw sim::Abandoned("its blocks wait for each other, and take too long to run them all");
    const int64_t signals = grid_.signals;
    const bool has_ended = run_and_compare(block);
    if (has_ended || grid_.signals != signals) last_progress_ = grid_.steps;
    if (!has_ended) {
      waiting_.push_back(&block);
      return;
    }
    idle_.push_back(&block);
    ++record_.blocks;
    if (sample_) sample_->note_end();
    record_.most_block_steps = std::max(record_.most_block_steps, block.steps());
    if (record_.blocks >= next_checkpoint_ && waiting_.empty()) {
      next_checkpoint_ = 4 * record_.blocks;
      if (grid_.machine.review.notes.take_late_reads()) throw sim::Restart();
      options_.checkpoint();
    }
    options_.on_progress(record_.blocks);
  }

  /// A race with an earlier block comes before whatever it has led to.
  bool run_and_compare(Block& block) const {
    bool has_ended = false;
    try {
      has_ended = block.run(options_.block_steps);
    } catch (const Error&) {
      grid_.machine.end_turn();
      throw;
    }
    grid_.machine.end_turn();
    return has_ended;
  }

  /// For blocks that have run on other threads.
  void count_blocks(std::span<const int64_t> steps) {
    for (int64_t total = grid_.steps; const int64_t own : steps) {
      if (would_overrun(record_.blocks++, total)) throw sim::NeedsOrder();
      total += own;
      record_.most_block_steps = std::max(record_.most_block_steps, own);
    }
    options_.on_progress(record_.blocks);
  }

  bool would_overrun(int64_t done, int64_t steps) const {
    return steps > kTrialSteps &&
           static_cast<double>(steps) / static_cast<double>(done) * static_cast<double>(count_) >
               static_cast<double>(options_.launch_steps);
  }

  void run_alone(int64_t index) {
    start(index);
    if (!waiting_.empty())
      throw sim::Abandoned("its blocks wait for each other, and are too many to run them all");
  }

  Grid& grid_;
  LaunchOptions options_;
  bool keeps_order_;
  int64_t count_;
  std::deque<Block> places_;
  std::vector<Block*> idle_;
  std::deque<Block*> waiting_;
  /// The step at which a block last started, ended or changed a flag.
  int64_t last_progress_ = 0;
  int64_t next_checkpoint_ = 1;
  LaunchRecord record_;
  std::optional<BlockSample> sample_;
};

}  // namespace

ShadowBuffer* watched_result(const sim::Machine& machine) {
  ShadowBuffer* largest = nullptr;
  for (const auto& [id, buffer] : machine.allocations()) {
    if (is_result(buffer->spec().role) && (!largest || buffer->size() > largest->size()))
      largest = buffer;
  }
  return largest;
}

LaunchRecord run_launch(const Code& code, const Launch& launch, std::span<const uint64_t> arguments,
                        sim::Machine& machine, const LaunchOptions& options) {
  sim::RaceNotes& notes = machine.review.notes;
  notes.begin_launch(launch, notes.has_races() && machine.may_be_tainted());
  const sim::WriteRaces writes = machine.review.writes;
  for (bool keeps_order = false;;) {
    const int64_t steps = machine.steps;
    // A read that was found to race only after its value was used may be the cause of anything.
    try {
      Grid grid(code, launch, arguments, machine);
      grid.reconverges = options.reconverges;
      grid.starts_early = options.starts_early;
      LaunchRecord record = Scheduler(grid, options, keeps_order).run();
      if (!notes.take_late_reads()) return record;
    } catch (const sim::NeedsOrder&) {
      keeps_order = true;
      machine.steps = steps;
    } catch (const sim::Retry&) {
      notes.take_late_reads();
      machine.steps = steps;
    } catch (const sim::Restart&) {
      notes.take_late_reads();
    } catch (const sim::Fault& fault) {
      if (fault.kind() == FindingKind::race || !notes.take_late_reads()) throw;
    } catch (const sim::Abandoned&) {
      if (!notes.take_late_reads()) throw;
    }
    machine.roll_back();
    machine.review.writes = writes;
  }
}

}  // namespace assay::ptx
