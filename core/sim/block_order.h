#pragma once

#include "core/sim/sync_graph.h"

namespace assay::sim {

class BlockOrder;

/// The threads for which a fence or an atomic holds.
enum class Scope : uint8_t { block, device };

/// A thread that is about to access memory, with what settles most questions of order at a glance.
struct Actor {
  const BlockOrder* order;
  int thread;
  Site site;
  Epoch epoch;
  /// Its block's latest barrier, or its start.
  Epoch barrier;
  /// No other block has run since.
  Epoch turn_start;
  Epoch launch_start;
  /// Whether its block has yet to wait for the launch before, which this one may overlap.
  bool is_early;
  /// For an atomic: whether the thread learns from it which atomics came before, as from a ticket.
  bool observes = false;

  int lane() const { return static_cast<int>(static_cast<unsigned>(thread) % kWarpSize); }
};

/// What each thread of one block is ordered after.
class BlockOrder {
 public:
  /// What a thread passes on to those that it synchronises with.
  struct View {
    /// All that happens before it.
    SyncGraph::Node seen = 0;
    /// The part that some fence has made ready for the block to see, and for the device.
    SyncGraph::Node fenced = 0;
    SyncGraph::Node published = 0;

    bool operator==(const View&) const = default;
  };

  BlockOrder(Timeline& timeline, SyncGraph& graph) : timeline_(timeline), graph_(graph) {}

  void begin(int64_t block, bool is_early = false);
  void await_earlier_launch() { is_early_ = false; }
  /// After other blocks have had a turn.
  void resume() { turn_start_ = timeline_.switch_to(block_); }

  int64_t block() const { return block_; }
  const Timeline& timeline() const { return timeline_; }
  std::string describe(int thread) const { return timeline_.describe(thread, block_); }
  Actor actor(int thread, Site site = 0) const {
    const int warp = thread / kWarpSize;
    return {this,
            thread,
            site,
            std::max(warp_ticks_[warp], barrier_) + warp,
            barrier_,
            turn_start_,
            timeline_.launch_start(),
            is_early_};
  }
  /// Those of `lanes` whose accesses in that epoch, of this launch, nothing puts before the thread.
  Lanes unordered(Epoch epoch, Lanes lanes, int thread) const;

  /// Of the whole block.
  void pass_barrier();
  /// A barrier among fewer threads: each warp adds to what has `gathered`, and then takes it.
  void arrive(int warp, Lanes lanes, View& gathered);
  void depart(int warp, Lanes lanes, const View& gathered);
  /// Orders a thread after what has gathered, without adding to that.
  void take(int thread, const View& gathered) { merge(own_view(thread), gathered); }

  void fence(int warp, Lanes lanes, Scope scope);
  bool has_fenced(int thread) const { return view_of(thread).fenced != 0; }
  /// Whether an atomic would neither release anything nor acquire anything.
  bool has_nothing_to_pass() const {
    return graph_.flags.empty() && views_.empty() && common_.fenced == 0;
  }
  /// For an atomic write. One that does not read first replaces what the place held.
  void release(int thread, uint64_t address, Scope scope, bool is_update);
  /// For an atomic read. It needs no fence after it: see docs/simulator.md.
  void acquire(int thread, uint64_t address, Scope scope);
  /// For a shuffle or a vote. It orders none of these lanes' own accesses, but each comes to be
  /// ordered after all that any of them has acquired.
  void share_acquired(int warp, Lanes lanes) {
    if (lanes == kAllLanes) ++meetings_[warp];
    if (!acquired_.empty()) spread_acquired(warp, lanes);
  }
  /// Counts those in which the whole of this thread's warp has taken part.
  uint32_t meetings_of(int thread) const { return meetings_[thread / kWarpSize]; }

 private:
  const View& view_of(int thread) const { return views_.empty() ? common_ : views_[thread]; }
  View& own_view(int thread);
  void spread_acquired(int warp, Lanes lanes);
  void merge(View& into, const View& other);
  /// Ends the warp's epoch.
  SyncGraph::Cover close(int warp);

  Timeline& timeline_;
  SyncGraph& graph_;
  int64_t block_ = 0;
  bool is_early_ = false;
  Epoch barrier_ = 0;
  Epoch turn_start_ = 0;
  std::array<Epoch, kMostWarps> warp_ticks_{};
  std::array<uint32_t, kMostWarps> meetings_{};
  /// Every thread's, until one comes to differ.
  View common_;
  std::vector<View> views_;
  /// What each thread has acquired since the barrier. It is empty until one does.
  std::vector<View> acquired_;
};

}  // namespace assay::sim
