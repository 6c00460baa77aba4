#pragma once

#include <optional>

#include "core/base/util/integer.h"
#include "core/sim/sync_graph.h"

namespace assay::sim {

class BlockOrder;

/// The threads for which a fence or an atomic holds.
enum class Scope : uint8_t { block, cluster, device };

/// What makes an access for a thread. All from `peer` on are foreign: see ForeignLog.
enum class Agent : uint8_t {
  thread,
  /// `cp.async`. It is foreign only once an mbarrier tracks it.
  copy,
  /// The thread itself, in the shared memory of another block of its cluster.
  peer,
  /// `st.async` and `red.async`.
  async_store,
  // These go through a proxy, and see an ordinary write only after a proxy fence.
  bulk_copy,
  product,
  /// A tensor copy, as it reads its tensor map.
  map_reader,
};

/// `completion` is that of an access which may happen at any time until then, or else 0.
constexpr bool is_foreign(Agent agent, Completion::Id completion) {
  return agent >= Agent::peer || completion != 0;
}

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
  /// Whether its warp has yet to wait for the launch before, which this one may overlap.
  bool is_early;
  /// For an atomic: whether the thread learns from it which atomics came before, as from a ticket.
  bool observes = false;
  Agent agent = Agent::thread;
  /// Set if the access may happen at any time until then.
  Completion::Id completion = 0;
  /// For the reader of a tensor map: the writes that its block has acquired.
  SyncGraph::Node acquired = 0;

  bool is_foreign() const { return sim::is_foreign(agent, completion); }
  /// The same thread, as it starts some asynchronous work.
  Actor through(Agent worker, Completion::Id end) const {
    Actor other = *this;
    other.agent = worker;
    other.completion = end;
    return other;
  }
  int lane() const { return static_cast<int>(static_cast<unsigned>(thread) % kWarpSize); }
};

/// What each thread of one block is ordered after.
class BlockOrder {
 public:
  /// What a thread passes on to those that it synchronises with.
  struct View {
    /// All that happens before it.
    SyncGraph::Node seen = 0;
    /// The part that some fence has made ready for the block to see, for its cluster, and for the
    /// device.
    SyncGraph::Node fenced = 0;
    SyncGraph::Node clustered = 0;
    SyncGraph::Node published = 0;
    /// What else has run, as a relaxed arrival tells. Its writes need not be visible.
    SyncGraph::Node finished = 0;
    SyncGraph::Proxies proxies;
    /// Whether it comes after a wait for the launch before.
    bool follows_launch = false;

    bool operator==(const View&) const = default;
  };

  using Proxy = SyncGraph::Node SyncGraph::Proxies::*;

  BlockOrder(Timeline& timeline, SyncGraph& graph) : timeline_(timeline), graph_(graph) {}

  /// `cluster` is unset for a block that is alone in its cluster.
  void begin(int64_t block, bool is_early = false, std::optional<int64_t> cluster = {});
  void await_earlier_launch(int warp) { later_warps_ |= lane_bit(warp); }
  /// After other blocks have had a turn.
  void resume() { turn_start_ = timeline_.switch_to(block_); }

  int64_t block() const { return block_; }
  const Timeline& timeline() const { return timeline_; }
  std::string describe(int thread) const { return timeline_.describe(thread, block_); }
  Moment moment(int warp, Lanes lanes) const {
    return {block_, std::max(warp_ticks_[warp], barrier_) + warp, lanes};
  }
  /// It comes before all that the block's threads do.
  Moment start() const { return {block_, start_, kAllLanes}; }
  Actor actor(int thread, Site site = 0) const {
    return {this,
            thread,
            site,
            moment(thread / kWarpSize, 0).epoch,
            barrier_,
            turn_start_,
            timeline_.launch_start(),
            is_early_ && !has_lane(later_warps_, thread / kWarpSize)};
  }
  /// Those of `lanes` whose accesses in that epoch, of this launch, nothing puts before the thread.
  Lanes unordered(Epoch epoch, Lanes lanes, int thread) const;
  /// The same for accesses that need only have run, as reads do.
  Lanes unfinished(Epoch epoch, Lanes lanes, int thread) const;
  /// The same for writes that the actor sees only through a proxy fence.
  Lanes unfenced(const Actor& actor, bool is_shared, Epoch epoch, Lanes lanes) const;
  /// Whether some lane of the moment is known to have come that far.
  bool is_after(const Moment& moment, int thread) const {
    return is_plainly_after(moment, thread) || includes(view_of(thread), moment);
  }
  bool includes(const View& view, const Moment& moment) const {
    return graph_.covers_any(view.seen, moment) || graph_.covers_any(view.finished, moment);
  }
  /// What any of its threads is ordered after, apart from the block's own accesses.
  View view_of_all();

  // Asynchronous work.

  Completion::Id start_work(Completion::Id alternative = 0);
  /// These lanes have waited for it.
  void await(Completion::Id id, int warp, Lanes lanes) {
    begin_epoch(warp);
    add_witness(id, warp, lanes);
  }
  /// Sets apart what a warp does after a wait from what it did before.
  void begin_epoch(int warp) { warp_ticks_[warp] = timeline_.tick(); }
  bool has_completed(Completion::Id id, int thread) const;
  /// Whether any of the block's threads has waited for it, or the view holds one that has.
  bool has_seen(const View& view, Completion::Id id) const;

  /// Of the whole block.
  void pass_barrier();
  /// A barrier among fewer threads: each warp adds to what has `gathered`, and then takes it.
  void arrive(int warp, Lanes lanes, View& gathered);
  void depart(int warp, Lanes lanes, const View& gathered);
  /// It releases only what a fence of that scope has made ready.
  void arrive_relaxed(int warp, Lanes lanes, View& gathered, Scope scope);
  /// Orders some lanes after what has gathered, whether or not they have added to that.
  void take(int warp, Lanes lanes, const View& gathered);
  /// As `__syncwarp`.
  void synchronise(int warp, Lanes lanes) {
    View gathered;
    arrive(warp, lanes, gathered);
    depart(warp, lanes, gathered);
  }

  void fence(int warp, Lanes lanes, Scope scope);
  void fence_proxy(int warp, Lanes lanes, Proxy proxy);
  /// A fence acquires one tensor map, and serves only its own block.
  void acquire_map(int warp, Lanes lanes, uint64_t address);
  /// What the fences on that map which come before the thread have acquired, if any does.
  std::optional<SyncGraph::Node> acquired_map(int thread, uint64_t address) const;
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
  /// For an instruction that the whole warp has run as one. Its earlier reads have then finished.
  void note_meeting(int warp) {
    begin_epoch(warp);
    met_[warp] = warp_ticks_[warp];
  }
  /// Adds all that the warp read before its latest meeting, so that one lane can release it.
  void add_meeting(int warp, View& gathered) {
    if (met_[warp] > barrier_)
      gathered.finished = graph_.extend(gathered.finished, {block_, warp, kAllLanes, met_[warp]});
  }
  /// Counts the shuffles and votes in which the whole of this thread's warp has taken part.
  uint32_t meetings_of(int thread) const { return meetings_[thread / kWarpSize]; }

 private:
  const View& view_of(int thread) const { return views_.empty() ? common_ : views_[thread]; }
  View& own_view(int thread);
  bool includes(const View& view, Completion::Id id) const;
  void add_witness(Completion::Id id, int warp, Lanes lanes) const;
  /// What can be told with no search.
  bool is_plainly_after(const Moment& moment, int thread) const;
  void gather_views(int warp, Lanes lanes, View& gathered);
  void merge(SyncGraph::Proxies& into, const SyncGraph::Proxies& other);
  size_t threads() const { return round_up(timeline_.launch().block.count(), kWarpSize); }
  void spread_acquired(int warp, Lanes lanes);
  void merge(View& into, const View& other);
  /// Ends the warp's epoch.
  SyncGraph::Cover close(int warp);

  Timeline& timeline_;
  SyncGraph& graph_;
  int64_t block_ = 0;
  std::optional<int64_t> cluster_;
  bool is_early_ = false;
  /// Those that come after a wait for the launch before, a bit each.
  Lanes later_warps_ = 0;
  Epoch start_ = 0;
  Epoch barrier_ = 0;
  Epoch turn_start_ = 0;
  std::array<Epoch, kMostWarps> warp_ticks_{};
  std::array<uint32_t, kMostWarps> meetings_{};
  std::array<Epoch, kMostWarps> met_{};
  /// Every thread's, until one comes to differ.
  View common_;
  std::vector<View> views_;
  /// What each thread has acquired since the barrier. It is empty until one does.
  std::vector<View> acquired_;
  /// By the address of a tensor map, each fence on it and what that acquired, oldest first.
  std::map<uint64_t, std::vector<std::pair<Moment, SyncGraph::Node>>> map_fences_;
};

}  // namespace assay::sim
