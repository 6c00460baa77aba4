#pragma once

#include "core/sim/ptx/block_state.h"
#include "core/sim/ptx/collectives.h"
#include "core/sim/ptx/transfer.h"

namespace assay::ptx {

inline constexpr size_t kBarriers = 16;

/// A warp whose threads have all come to a barrier, or ended.
struct Arrival {
  int barrier;
  /// 0 for the whole block.
  int64_t threads;
  Barrier::Kind kind;
  /// The threads whose predicate holds.
  int votes;
};

/// Runs 32 threads. Each op is a method, which gives whether its group goes straight on to the
/// next.
class Warp {
 public:
  Warp(Grid& grid, BlockState& block, int index) : grid_(grid), block_(block), index_(index) {}

  void start();
  /// Until no thread can go on without others, or all have had a long turn. Those that gave way
  /// last time go on too. Throws Fault.
  void run();

  Lanes live() const { return live_; }
  bool has(Group::State state) const {
    return std::ranges::find(groups_, state, &Group::state) != groups_.end();
  }
  /// Whether any thread gave way only because it may be waiting for another's write.
  bool is_polling() const { return is_polling_; }

  /// Once for each time that it comes to a barrier.
  std::optional<Arrival> take_arrival();
  void leave_barrier(int votes, int voters);
  std::string describe(int lane) const { return block_.order.describe(thread_of(lane)); }
  /// For a warp that cannot go on. Gives what the thread waits at: "a barrier at k.cu:12".
  std::string describe_wait(int lane) const;
  /// For a live thread of a warp that is not running: " at k.cu:12".
  std::string place_of(int lane) const { return at(group_of(lane)); }
  /// The first that has given way, or else the first.
  int busiest_lane() const;
  /// A lane that waits at a collective, and one that it waits for.
  std::optional<std::pair<int, int>> find_deadlock() const;

 private:
  // Scheduling, in warp.cpp.

  void add(Group group, bool must_join = false);
  /// Readies those that gave way.
  [[gnu::noinline]] void wake();
  std::optional<Group> take_next();
  void start_turn();
  void run_groups();
  void run(Group group);
  /// Gives whether the group goes on, and if so moves it to its next op.
  bool run_op(const Op& op, Group& group);
  /// For any op but the commonest.
  [[gnu::noinline]] bool dispatch(const Op& op, Group& group, Lanes lanes);
  bool must_pause(const Op& op, Lanes lanes) const;
  /// Has the group try its op again later. Gives false, as a step that does not go on does.
  bool stall(Group group);
  void end_threads(const Group& group, Lanes lanes);

  int thread_of(int lane) const { return index_ * kWarpSize + lane; }
  std::string at(const Group& group) const { return grid_.machine.timeline.at(group.site()); }
  const Row& source(const Group& group, size_t index) const {
    return (*registers_)[group.place(group.op().sources[index])];
  }
  sim::Actor actor_of(const Group& group, int lane) const {
    return block_.order.actor(thread_of(lane), group.site());
  }
  /// One lane's value of a source, which must be defined.
  Cell defined_source(const Group& group, size_t index, int lane, std::string_view use) const {
    require_defined(group, group.op().sources[index], sim::lane_bit(lane), use);
    return source(group, index)[lane];
  }
  Undefined undefined(const Group& group, Ref ref, int lane) const;
  void require_defined(const Group& group, Ref ref, Lanes lanes, std::string_view use) const {
    if (const Lanes lacking = registers_->undefined_lanes(group.place(ref)) & lanes; lacking != 0)
      report_undefined(group, ref, sim::first_lane(lacking), use);
  }
  [[gnu::noinline]] void report_undefined(const Group& group, Ref ref, int lane,
                                          std::string_view use) const;
  Lanes guarded_lanes(const Op& op, const Group& group) const;
  /// Where a guard is undefined and chooses only between values, this makes those undefined and
  /// takes its lanes past them.
  [[gnu::noinline]] bool try_skip_choice(const Group& group);
  /// Nothing reads the cells of a thread that has ended, so this may write them too.
  void assign(Ref place, const Row& values, Lanes lanes);
  /// For a register of at most 32 bits.
  void assign(Ref place, const Words& values, Lanes lanes);

  /// Runs the ops of one Arithmetic's length, and moves the group on past them. A plain group has
  /// all the warp's live lanes, and is in the kernel itself.
  template <bool IsPlain>
  void run_arithmetic(Group& group);
  bool step(const Compute& compute, const Op& op, Group& group, Lanes lanes);
  [[gnu::noinline]] void compute_with_undefined(const Group& group, const Inputs& in);
  /// For a move from a register that is held. Gives false if none is.
  bool try_move_held(const Group& group, const Inputs& in);
  bool step(const ReadSpecial& special, const Op& op, Group& group, Lanes lanes);
  Cell special_value(const ReadSpecial& special, const Group& group) const;
  bool step(const Branch& branch, const Op& op, Group& group, Lanes lanes);
  bool step(const Call& call, const Op& op, Group& group, Lanes lanes);
  void enter(const Frame* frame, Lanes lanes);
  bool step(const Return& ending, const Op& op, Group& group, Lanes lanes);
  bool step(const Exit& ending, const Op& op, Group& group, Lanes lanes);
  bool step(const AwaitEarlierLaunch& /*wait*/, const Op& /*op*/, Group& /*group*/,
            Lanes /*lanes*/) {
    block_.order.await_earlier_launch(index_);
    return true;
  }
  [[noreturn]] bool step(const Lack& lack, const Op& op, Group& group, Lanes lanes) const;
  static bool step(const Mark& /*mark*/, const Op& /*op*/, Group& /*group*/, Lanes /*lanes*/) {
    return true;
  }

  // Memory, in warp_accesses.cpp.

  /// What an op has read. It is kept apart until the end, since a result may be an operand too.
  struct Fetched {
    std::array<Row, 8> values;
    /// The element, the lane, and what that lacks.
    std::vector<std::tuple<int, int, Undefined>> doubts;
  };

  template <class Each>
  void for_each_element(const Reach& reach, const Group& group, Lanes lanes, Each each);
  /// Its buffer is null if the access cannot be made there.
  [[gnu::noinline]] Region region_for(const Reach& reach, const Group& group, uint64_t address,
                                      int lane);
  /// The same, but it throws Fault.
  Region find_region(const Reach& reach, const Group& group, uint64_t address, int lane);
  [[noreturn]] void fail_wild(const Reach& reach, const Group& group, uint64_t address,
                              int lane) const;
  /// Where one of the op's sources leads, in the block of this rank if one is given. Throws Fault.
  Place place_at(const Reach& reach, const Group& group, size_t index, int lane, int alignment,
                 std::optional<int> rank = {});
  /// For a lane's access that is not plainly sound: reports what is wrong with it, and gives the
  /// elements that can still be accessed, as the first and the end.
  std::pair<int, int> salvage(const Reach& reach, const Group& group, const Region& region,
                              uint64_t address, const sim::Actor& actor);
  Lanes undefined_among(const Group& group, std::span<const Ref> refs) const;
  /// For the usual case, of defined addresses in one buffer: gives what attempt(buffer, addresses,
  /// actor, places) does. If this gives false, the lanes must go one by one.
  template <class Attempt>
  bool try_at_once(const Reach& reach, const Op& op, const Group& group, Lanes lanes,
                   Attempt attempt);
  /// These two are for a vector of at most so many elements.
  template <size_t Most>
  bool try_load_at_once(const Load& load, const Op& op, const Group& group, Lanes lanes);
  template <size_t Most>
  bool try_store_at_once(const Store& store, const Op& op, const Group& group, Lanes lanes);
  [[gnu::noinline]] void load_lane_by_lane(const Load& load, const Group& group, Lanes lanes);
  [[gnu::noinline]] void store_lane_by_lane(const Store& store, const Group& group, Lanes lanes);
  bool try_update_at_once(const Atomic& atomic, const Group& group, Lanes lanes);
  void deliver(const Reach& reach, Fetched& fetched, const Group& group, Lanes lanes);
  [[gnu::noinline]] bool step(const Load& load, const Op& op, Group& group, Lanes lanes);
  void note_poll(const Op& op, Lanes lanes) {
    last_poll_ = &op;
    polled_ |= lanes;
    listened_ |= lanes;
  }
  /// Gives true if the group has put off its write to a flag.
  bool lets_others_listen(Group group, Lanes lanes);
  bool step(const Store& store, const Op& op, Group& group, Lanes lanes);
  bool step(const Atomic& atomic, const Op& op, Group& group, Lanes lanes);
  bool step(const Fence& fence, const Op& op, Group& group, Lanes lanes);
  bool step(const FenceProxy& fence, const Op& op, Group& group, Lanes lanes);
  bool step(const StartCopy& copy, const Op& op, Group& group, Lanes lanes);
  bool step(const AwaitCopies& wait, const Op& op, Group& group, Lanes lanes);

  // Mbarriers, in warp_mbarriers.cpp.

  /// Null if nothing has initialised one there yet. Throws Fault.
  Mbarrier* find_mbarrier(const Place& place, const Group& group, int lane);
  Mbarrier::Party party_of(const Group& group, Lanes lanes) const {
    return {block_.order, block_.order.moment(index_, lanes), group.site()};
  }
  void set_up_mbarriers(const UseMbarrier& use, const Group& group, Lanes lanes);
  /// For one in another block's memory. Throws Fault.
  void visit_mbarrier(const UseMbarrier& use, const Place& place, const Group& group,
                      const sim::Moment& moment);
  /// For lanes that all have the same operands. Gives their result.
  Cell use_mbarrier(const UseMbarrier& use, const Group& group, Mbarrier& barrier,
                    const Mbarrier::Party& party);
  bool test_mbarrier(const Group& group, Mbarrier& barrier, const Mbarrier::Party& party,
                     uint64_t parity);
  void track_copies(const Mbarrier& barrier, const Group& group, Lanes lanes);
  bool step(const Sleep& /*sleep*/, const Op& /*op*/, Group& group, Lanes lanes) {
    block_.delays.sleep(source(group, 0).low[sim::first_lane(lanes)]);
    return true;
  }
  bool step(const UseMbarrier& use, const Op& op, Group& group, Lanes lanes);

  // Bulk copies and other asynchronous stores, in warp_bulk_copies.cpp.

  /// The ranks of the blocks that a copy goes to. One that is unset goes where its address leads.
  std::vector<std::optional<int>> targets_of(const StartBulkCopy& copy, const Group& group,
                                             int lane);
  Transfer plan_transfer(const StartBulkCopy& copy, const Group& group, int lane,
                         sim::Completion::Id completion);
  sim::TensorMap read_tensor_map(const Place& place, uint64_t address, sim::Actor actor) const;
  void load_in_bulk(const StartBulkCopy& copy, const Group& group, int lane,
                    std::optional<int> rank);
  void store_in_bulk(const StartBulkCopy& copy, const Group& group, int lane);
  bool step(const StartBulkCopy& copy, const Op& op, Group& group, Lanes lanes);
  bool step(const AwaitBulkCopies& wait, const Op& op, Group& group, Lanes lanes);
  bool step(const StartStore& store, const Op& op, Group& group, Lanes lanes);
  bool step(const AcquireTensorMap& fence, const Op& op, Group& group, Lanes lanes);
  bool step(const ChangeTensorMap& change, const Op& op, Group& group, Lanes lanes);
  /// Throws Fault unless the data and the mbarrier that counts it are in one block.
  void require_same_block(const Place& data, const Place& barrier, const Group& group,
                          int lane) const;

  // What the driver provides, in warp_printing.cpp.

  void read_for_driver(const Group& group, int lane, uint64_t address, std::span<std::byte> bytes);
  std::string read_text(const Group& group, int lane, uint64_t address, size_t most);
  bool step(const Print& print, const Op& op, Group& group, Lanes lanes);
  bool step(const Trap& trap, const Op& op, Group& group, Lanes lanes);

  // Tensor cores, in warp_matrices.cpp.

  /// The registers of a factor, and for each of its lines what is undefined there, if anything is.
  struct Factor {
    std::vector<const Row*> rows;
    std::vector<Taint> taints;
  };

  void require_whole_warp(const Group& group) const;
  void read_factor(const Group& group, const sim::MatrixProduct& product, bool is_left,
                   std::span<const Ref> refs, Factor& factor) const;
  /// Sets the op's results to these sums plus the product. With no sums, they start from zero.
  void multiply(const Group& group, const sim::MatrixProduct& product, std::span<const Ref> sums);
  bool step(const MultiplyMatrices& multiplication, const Op& op, Group& group, Lanes lanes);
  bool step(const Permute& permute, const Op& op, Group& group, Lanes lanes);
  bool step(const RequireAligned& rule, const Op& op, Group& group, Lanes lanes);

  // A warpgroup's products, in warp_products.cpp.

  /// A register that a running product takes its left factor from.
  struct Lent {
    Group group;
    int64_t product_group;
    Ref ref;
    Words words;
  };

  Warpgroup& warpgroup() { return block_.warpgroups[index_ / Warpgroup::kWarps]; }
  void read_shared_factor(const Group& group, bool is_left, const sim::Actor& actor);
  [[gnu::noinline]] void note_touch(const Group& group);
  void check_fenced(const StartProduct& start, const Group& group);
  void take_back(const Lent& lent);
  bool step(const StartProduct& start, const Op& op, Group& group, Lanes lanes);
  bool step(const OrderProducts& order, const Op& op, Group& group, Lanes lanes);
  bool step(const SetRegisterCount& change, const Op& op, Group& group, Lanes lanes);

  // Barriers and collectives, in warp_meetings.cpp.

  struct Gathered {
    Brought brought;
    /// The operands, where lanes at several ops have brought them.
    std::vector<Row> merged;
    /// The lanes whose values are undefined, and how each is.
    Lanes doubtful = 0;
    std::vector<Undefined> doubts;
  };

  bool step(const Barrier& barrier, const Op& op, Group& group, Lanes lanes);
  /// A thread may end instead of coming to a barrier, but not go round it and carry on.
  void check_not_past_barrier(const Op& op, const Group& group, int lane) {
    const Op& barrier = *block_.awaited->op;
    if (op.rank >= barrier.rank && (op.nest == 0 || op.nest != barrier.nest))
      check_path_from_barrier(group, lane);
  }
  [[gnu::noinline]] void check_path_from_barrier(const Group& group, int lane);
  bool step(const ClusterBarrier& barrier, const Op& op, Group& group, Lanes lanes);
  bool step(const Collective& collective, const Op& op, Group& group, Lanes lanes);
  const Group& group_of(int lane) const;
  /// Those at a collective that is spelled the same, with the same mask.
  Lanes partners_of(const Group& group, int lane) const;
  void meet_where_complete();
  void meet(Lanes lanes);
  Gathered gather(std::span<const Group> parts, Lanes lanes) const;
  void carry_out(const Collective& collective, std::span<const Group> parts, Lanes lanes);

  Grid& grid_;
  BlockState& block_;
  int index_;
  std::unique_ptr<WarpRegisters> registers_;
  /// All but the one that is running.
  std::vector<Group> groups_;
  Lanes live_ = 0;
  /// Those that have read a flag since they last gave way.
  Lanes polled_ = 0;
  /// Those that have read a flag since they last put off a write to one.
  Lanes listened_ = 0;
  const Op* last_poll_ = nullptr;
  /// Those that have tested an mbarrier in vain since they last gave way.
  Lanes waiting_ = 0;
  /// By lane, the latest mbarrier that it could not go on with, and where.
  std::vector<std::pair<Place, Site>> stalls_;
  bool is_polling_ = false;
  bool has_arrived_ = false;
  /// The grid's step at which the running group gives way.
  int64_t turn_end_ = 0;
  bool has_fenced_products_ = false;
  /// The ops that have touched some product's registers since the last `wgmma.fence`.
  std::set<int> unfenced_;
  std::deque<Lent> lent_;
  /// As `setmaxnreg` has left it.
  int64_t register_count_ = 0;
  /// These keep their memory from one product to the next.
  Factor left_;
  Factor right_;
};

}  // namespace assay::ptx
