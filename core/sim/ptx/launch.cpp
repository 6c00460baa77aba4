// Clusters run as if one at a time, in order. Only when one waits for another do several exist at
// once. Unless a launch says otherwise, each block is a cluster of its own.

#include "core/sim/ptx/launch.h"

#include "core/sim/attempts.h"
#include "core/sim/fault.h"
#include "core/sim/parallel_blocks.h"
#include "core/sim/ptx/block_sample.h"
#include "core/sim/ptx/cluster.h"

namespace assay::ptx {
namespace {

/// In clusters, if registers allow.
int64_t most_resident(const Grid& grid) {
  const sim::Architecture& gpu = grid.machine.architecture;
  return gpu.processors *
         std::max<int64_t>(gpu.resident_blocks(grid.launch.block.count(), grid.shared_bytes()), 1) /
         grid.cluster.count();
}

/// Whether it is plain from the code that the order of its blocks may show.
bool needs_order(const Code& code) {
  const auto listens = [](const Reach& reach) {
    return reach.acquires && reach.space == Space::global;
  };
  return code.has<Load>(listens) || code.has<Atomic>(listens) || code.has<Print>(kAny) ||
         code.has<ReadSpecial>(
             [](const ReadSpecial& read) { return read.kind == ReadSpecial::clock; });
}

/// A copy of a grid, on a fork of its machine.
class GridFork final : public sim::BlockRunner {
 public:
  GridFork(Grid& whole, sim::Machine& fork, int64_t block_steps)
      : whole_(whole),
        grid_(whole.code, whole.launch, whole.arguments, whole.attributes, fork),
        cluster_(grid_, 0),
        block_steps_(block_steps) {
    grid_.reconverges = whole.reconverges;
    grid_.delayed_tests = whole.delayed_tests;
  }

  int64_t run(int64_t index) override {
    cluster_.start(index);
    if (!cluster_.run(block_steps_)) throw sim::NeedsOrder();
    return cluster_.steps();
  }

  Deferred take_deferred() override {
    const size_t count = grid_.updates.size();
    return {count, [&whole = whole_, instructions = std::exchange(grid_.instructions, 0),
                    updates = std::exchange(grid_.updates, {})] {
              whole.instructions += instructions;
              for (const Update& update : updates) update.apply(Space::global);
            }};
  }

 private:
  Grid& whole_;
  Grid grid_;
  Cluster cluster_;
  int64_t block_steps_;
};

class Scheduler {
 public:
  Scheduler(Grid& grid, LaunchOptions options, bool keeps_order)
      : grid_(grid),
        options_(std::move(options)),
        keeps_order_(keeps_order),
        count_(grid.clusters()) {
    if (ShadowBuffer* result = watched_result(grid.machine))
      sample_.emplace(grid_, *result, record_, [this](int64_t index) { run_alone(index); });
  }
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { grid_.machine.steps += grid_.steps; }

  LaunchRecord run() && {
    const int64_t room = most_resident(grid_);
    for (int64_t next = 0; next < count_ || !waiting_.empty();) {
      if (next < count_ && waiting_.empty() && would_overrun()) {
        if (!sample_) throw sim::Abandoned("it has too many blocks to run them all");
        sample_->take(next, grid_.steps + options_.launch_steps / 8);
        break;
      }
      if (headway().is_past_trial() && !std::exchange(keeps_order_, true) && try_in_parallel())
        break;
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
    Cluster& cluster = *idle_.back();
    idle_.pop_back();
    cluster.start(index);
    last_progress_ = grid_.steps;
    give_turn(cluster);
  }

  void resume_oldest(int64_t started) {
    Cluster& cluster = *waiting_.front();
    waiting_.pop_front();
    if (grid_.steps - last_progress_ > options_.block_steps) {
      cluster.fail_endless(
          started == count_
              ? "waiting for a write that no thread makes"
              : fmt::format("waiting while only {} of the {} blocks fit on the {} at once",
                            (waiting_.size() + 1) * size_, count_ * size_,
                            grid_.machine.architecture.card.data()));
    }
    give_turn(cluster);
  }

  void give_turn(Cluster& cluster) {
    if (!waiting_.empty() && grid_.steps > 2 * options_.launch_steps)
      throw sim::Abandoned("its blocks wait for each other, and take too long to run them all");
    const int64_t signals = grid_.signals;
    grid_.has_waiting_clusters = !waiting_.empty();
    const bool has_ended = cluster.run(options_.block_steps);
    if (has_ended || grid_.signals != signals) last_progress_ = grid_.steps;
    if (!has_ended) {
      waiting_.push_back(&cluster);
      return;
    }
    idle_.push_back(&cluster);
    record_.blocks += size_;
    if (sample_) sample_->note_end();
    record_.most_block_steps = std::max(record_.most_block_steps, cluster.steps() / size_);
    sim::RaceNotes& notes = grid_.machine.review.notes;
    if ((record_.blocks >= next_checkpoint_ || notes.has_dropped_reads()) && waiting_.empty()) {
      next_checkpoint_ = 4 * record_.blocks;
      if (notes.take_late_reads()) throw sim::Restart();
      options_.checkpoint();
      notes.require_all_reads();
    }
    options_.on_progress(record_.blocks);
  }

  /// Runs all the blocks that are left, or gives false and runs none.
  bool try_in_parallel() {
    const bool has_any_waited = places_.size() > 1 || !waiting_.empty();
    if (has_any_waited || !may_run_in_parallel(grid_.machine, headway()) || needs_order(grid_.code))
      return false;
    const auto make_fork = [this](sim::Machine& fork) {
      return std::make_unique<GridFork>(grid_, fork, options_.block_steps);
    };
    run_in_parallel(grid_.machine, headway(), make_fork, [this](std::span<const int64_t> blocks) {
      for (const int64_t steps : blocks) {
        if (would_overrun()) throw sim::NeedsOrder();
        record_.blocks += size_;
        grid_.steps += steps;
        record_.most_block_steps = std::max(record_.most_block_steps, steps / size_);
      }
      options_.on_progress(record_.blocks);
    });
    return true;
  }

  sim::Headway headway() const {
    return {record_.blocks / size_, grid_.steps, count_, options_.launch_steps};
  }

  bool would_overrun() const {
    return headway().is_past_trial() &&
           headway().steps_in_all() > static_cast<double>(options_.launch_steps);
  }

  void run_alone(int64_t index) {
    start(index);
    if (!waiting_.empty())
      throw sim::Abandoned("its blocks wait for each other, and are too many to run them all");
  }

  Grid& grid_;
  LaunchOptions options_;
  bool keeps_order_;
  /// The clusters, and the blocks in each.
  int64_t count_;
  int64_t size_ = grid_.cluster.count();
  std::deque<Cluster> places_;
  std::vector<Cluster*> idle_;
  std::deque<Cluster*> waiting_;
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
  LaunchRecord record;
  sim::attempt_launch(machine, launch, [&](bool keeps_order) {
    Grid grid(code, launch, arguments, options.attributes, machine);
    grid.reconverges = options.reconverges;
    record = Scheduler(grid, options, keeps_order).run();
  });
  return record;
}

void probe_launch(const Code& code, const Launch& launch, std::span<const uint64_t> arguments,
                  sim::Machine& machine, const LaunchAttributes& attributes) {
  constexpr int64_t kMostSteps = int64_t{1} << 16;
  // Past a branch on an unknown value, an address could be anything.
  const bool goes_on = std::exchange(machine.review.faults.goes_on, false);
  std::optional<sim::Fault> stray;
  for (int eighths = 8; eighths >= 0 && !stray; eighths -= 2) {
    try {
      sim::attempt_launch(machine, launch, [&](bool /*keeps_order*/) {
        Grid grid(code, launch, arguments, attributes, machine);
        Cluster cluster(grid, 0);
        cluster.start((grid.clusters() - 1) / 8 * eighths +
                      (grid.clusters() - 1) % 8 * eighths / 8);
        cluster.run(kMostSteps);
      });
    } catch (const sim::Fault& fault) {
      if (fault.kind() == FindingKind::out_of_bounds || fault.kind() == FindingKind::misaligned)
        stray = fault;
    } catch (const sim::Abandoned&) {
      // The block has touched too much memory, and all of that was its own.
      stray.reset();
    }
    machine.roll_back();
    machine.steps += kMostSteps;
  }
  machine.review.faults.goes_on = goes_on;
  if (stray) throw *std::move(stray);
}

}  // namespace assay::ptx
