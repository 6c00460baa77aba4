// Where a warp's threads wait for others: barriers and collectives.

#include "core/sim/fault.h"
#include "core/sim/ptx/passes.h"
#include "core/sim/ptx/warp.h"

namespace assay::ptx {
namespace {

using sim::Fault;
using sim::first_lane;
using sim::has_lane;
using sim::lane_bit;

const Barrier& barrier_at(const Group& group) { return std::get<Barrier>(group.op().operation); }
const Collective& collective_at(const Group& group) {
  return std::get<Collective>(group.op().operation);
}

/// What a lane's result lacks, from what each lane's value does.
Undefined doubt_in(const Collective& collective, Lanes doubtful_sources, const Undefined& first) {
  if (collective.kind >= Collective::shuffle_up) return first;
  if (collective.kind == Collective::ballot) return {doubtful_sources, first.taint};
  const bool is_predicate = collective.type == kPredicate;
  return {is_predicate ? 1 : kB32.mask(), first.taint};
}

}  // namespace

bool Warp::step(const Barrier& barrier, const Op& op, Group& group, Lanes lanes) {
  for (const Ref operand : op.sources) require_defined(group, operand, lanes, "a barrier");
  const int lane = first_lane(lanes);
  const Cell number = source(group, 0)[lane] & UINT32_MAX;
  const Cell threads = source(group, 1)[lane] & UINT32_MAX;
  if (number >= kBarriers || threads % kWarpSize != 0) {
    throw Fault(FindingKind::crash,
                "{} asks for barrier {} with {} threads{}; there are {}, each for whole warps",
                describe(lane), number, threads, at(group), kBarriers);
  }
  if (barrier.is_aligned && threads == 0) {
    if (!block_.awaited) block_.awaited = {group, &op, thread_of(lane), number};
    if (const auto& first = *block_.awaited; first.barrier == number && first.op != &op) {
      throw Fault(FindingKind::divergence, "{} reaches a barrier{} while {} is at another{}",
                  describe(lane), at(group), block_.order.describe(first.thread), at(first.group));
    }
  }
  group.state = Group::at_barrier;
  add(group);
  return false;
}

void Warp::check_path_from_barrier(const Group& group, int lane) {
  BlockState::Awaited& awaited = *block_.awaited;
  const Op& op = group.op();
  if (group.frame != awaited.group.frame || awaited.elsewhere.contains(&op)) return;
  if (leads_to(*group.frame->routine, awaited.group.next, group.next)) {
    throw Fault(FindingKind::divergence,
                "{} waits at a barrier{}, but {} has gone past it to shared memory{}",
                block_.order.describe(awaited.thread), at(awaited.group), describe(lane),
                at(group));
  }
  awaited.elsewhere.insert(&op);
}

std::optional<Arrival> Warp::take_arrival() {
  const auto is_there = [](const Group& group) { return group.state == Group::at_barrier; };
  if (has_arrived_ || groups_.empty() || !std::ranges::all_of(groups_, is_there))
    return std::nullopt;
  const auto operand = [&](const Group& group, size_t index) {
    return static_cast<int>(source(group, index)[first_lane(group.lanes)] & INT32_MAX);
  };
  const Group& first = groups_.front();
  Arrival arrival{operand(first, 0), operand(first, 1), barrier_at(first).kind, 0};
  for (const Group& group : groups_) {
    if (operand(group, 0) != arrival.barrier ||
        (barrier_at(group).is_aligned && &group.op() != &first.op())) {
      throw Fault(FindingKind::divergence,
                  "{} reaches a barrier{} while {}, of its warp, is at another{}",
                  describe(first_lane(group.lanes)), at(group), describe(first_lane(first.lanes)),
                  at(first));
    }
    if (group.op().results.empty()) continue;
    for (const int lane : EachBit{group.lanes})
      arrival.votes += static_cast<int>(source(group, 2)[lane] & 1);
  }
  has_arrived_ = true;
  return arrival;
}

void Warp::leave_barrier(int votes, int voters) {
  has_arrived_ = false;
  for (Group& group : groups_) {
    if (const Barrier::Kind kind = barrier_at(group).kind; kind >= Barrier::count) {
      const bool holds = kind == Barrier::all ? votes == voters : votes > 0;
      Words result;
      result.fill(kind == Barrier::count ? votes : static_cast<int>(holds));
      assign(group.place(group.op().results[0]), result, group.lanes);
    }
    ++group.next;
    group.state = Group::ready;
  }
}

bool Warp::step(const ClusterBarrier& barrier, const Op& /*op*/, Group& group, Lanes lanes) {
  ClusterGate& gate = block_.cluster.barrier;
  if (barrier.kind == ClusterBarrier::wait)
    return gate.try_pass(block_.rank, index_, lanes) || stall(group);
  if (const Lanes again = lanes & gate.unwaited(block_.rank, index_); again != 0) {
    throw Fault(FindingKind::divergence,
                "{} arrives at its cluster's barrier{} again, with no wait between",
                describe(first_lane(again)), at(group));
  }
  const auto* next =
      std::get_if<ClusterBarrier>(&group.frame->routine->ops[group.next + 1].operation);
  gate.arrive(block_.rank, index_, lanes, barrier.kind == ClusterBarrier::arrive_relaxed,
              next != nullptr && next->kind == ClusterBarrier::wait);
  return true;
}

bool Warp::step(const Collective& collective, const Op& op, Group& group, Lanes lanes) {
  require_defined(group, op.sources[0], lanes, "a mask of lanes");
  const Row& masks = source(group, 0);
  const auto first_mask = static_cast<Lanes>(masks[first_lane(lanes)]);
  Lanes differences = 0;
  for (const Lanes mask : masks.low) differences |= mask ^ first_mask;
  if (differences == 0 && (first_mask & live_) == lanes) {
    carry_out(collective, {&group, 1}, lanes);
    return true;
  }
  for (const int lane : EachBit{lanes}) {
    if (const auto mask = static_cast<Lanes>(masks[lane]); !has_lane(mask, lane)) {
      throw Fault(FindingKind::divergence, "{} reaches a {}{}, but its mask {:#010x} leaves it out",
                  describe(lane), collective.spelling, at(group), mask);
    }
  }
  group.state = Group::at_collective;
  add(group);
  meet_where_complete();
  return false;
}

const Group& Warp::group_of(int lane) const {
  return *std::ranges::find_if(groups_,
                               [&](const Group& group) { return has_lane(group.lanes, lane); });
}

Lanes Warp::partners_of(const Group& group, int lane) const {
  const auto mask = static_cast<Lanes>(source(group, 0)[lane]);
  Lanes partners = 0;
  for (const Group& other : groups_) {
    if (other.state != Group::at_collective ||
        collective_at(other).spelling != collective_at(group).spelling)
      continue;
    for (const int partner : EachBit{other.lanes & mask})
      partners |= static_cast<Lanes>(source(other, 0)[partner]) == mask ? lane_bit(partner) : 0;
  }
  return partners;
}

void Warp::meet_where_complete() {
  Lanes waiting = 0;
  for (const Group& group : groups_)
    waiting |= group.state == Group::at_collective ? group.lanes : 0;
  while (waiting != 0) {
    const int lane = first_lane(waiting);
    const Group& group = group_of(lane);
    const Lanes partners = partners_of(group, lane);
    waiting &= ~partners;
    if (partners == (source(group, 0)[lane] & live_)) meet(partners);
  }
}

void Warp::meet(Lanes lanes) {
  std::vector<Group> parts;
  for (Group& group : groups_) {
    if ((group.lanes & lanes) != 0) parts.push_back({group.lanes & lanes, group.frame, group.next});
    group.lanes &= ~lanes;
  }
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
  carry_out(collective_at(parts.front()), parts, lanes);
  for (const Group& part : parts) add({part.lanes, part.frame, part.next + 1}, true);
}

void Warp::carry_out(const Collective& collective, std::span<const Group> parts, Lanes lanes) {
  if (collective.kind == Collective::sync) {
    block_.order.synchronise(index_, lanes);
    return;
  }
  block_.order.share_acquired(index_, lanes);
  if (grid_.has_mbarriers && lanes == sim::kAllLanes) block_.order.note_meeting(index_);
  const auto [brought, merged, doubtful, doubts] = gather(parts, lanes);
  const Shares shares = shares_of(collective, brought);
  const bool is_all_well = doubtful == 0 && lanes == sim::kAllLanes;
  for (const Group& part : parts) {
    const std::vector<Ref>& results = part.op().results;
    for (size_t i = 0; i < results.size(); ++i)
      assign(part.place(results[i]), shares.results[i], part.lanes);
    const Ref result = part.place(results[0]);
    for (const int lane : EachBit{is_all_well ? 0 : part.lanes}) {
      if (const Lanes absent = shares.sources[lane] & ~lanes; absent != 0) {
        const Taint taint =
            Taint::of(Taint::absent_lane, thread_of(lane), part.site(), first_lane(absent));
        registers_->set_undefined(result, lane, {kB32.mask(), taint});
      } else if (const Lanes lacking = shares.sources[lane] & doubtful; lacking != 0) {
        registers_->set_undefined(result, lane,
                                  doubt_in(collective, lacking, doubts[first_lane(lacking)]));
      }
    }
  }
}

Warp::Gathered Warp::gather(std::span<const Group> parts, Lanes lanes) const {
  Gathered all;
  all.brought.lanes = lanes;
  if (parts.size() > 1) all.merged.resize(all.brought.operands.size());
  for (const Group& part : parts) {
    const std::vector<Ref>& sources = part.op().sources;
    for (size_t i = 1; i < sources.size(); ++i) {
      const Row& cells = source(part, i);
      all.brought.operands[i - 1] = all.merged.empty() ? &cells : &all.merged[i - 1];
      for (const int lane : EachBit{all.merged.empty() ? 0 : part.lanes})
        all.merged[i - 1].set(lane, cells[lane]);
      if (i > 1) require_defined(part, sources[i], part.lanes, "a shuffle's lane");
    }
    if (sources.size() == 1) continue;
    for (const int lane :
         EachBit{part.lanes & registers_->undefined_lanes(part.place(sources[1]))}) {
      all.doubtful |= lane_bit(lane);
      all.doubts.resize(kWarpSize);
      all.doubts[lane] = undefined(part, sources[1], lane);
    }
  }
  return all;
}

std::string Warp::describe_wait(int lane) const {
  const Group& group = group_of(lane);
  if (group.state == Group::at_barrier) return "a barrier" + at(group);
  if (group.state == Group::stalled) {
    const Operation& operation = group.op().operation;
    if (std::holds_alternative<ClusterBarrier>(operation))
      return "the cluster's barrier" + at(group);
    if (std::holds_alternative<OrderProducts>(operation))
      return fmt::format("a wgmma.wait_group{}, for a wgmma that not all four warps have started",
                         at(group));
    if (std::holds_alternative<SetRegisterCount>(operation))
      return fmt::format("a setmaxnreg{}, for more registers than its block has to spare",
                         at(group));
    const auto& [place, site] = stalls_[lane];
    const auto found = place.block->mbarriers.find({place.buffer, place.offset});
    return fmt::format("the mbarrier in {}{}, {}", place.buffer->describe(place.offset),
                       grid_.machine.timeline.at(site),
                       found == place.block->mbarriers.end() ? "which nothing has initialised"
                                                             : found->second.describe_phase());
  }
  return fmt::format("a {} with the mask {:#010x}{}", collective_at(group).spelling,
                     static_cast<Lanes>(source(group, 0)[lane]), at(group));
}

std::optional<std::pair<int, int>> Warp::find_deadlock() const {
  for (const Group& group : groups_) {
    if (group.state != Group::at_collective) continue;
    const int lane = first_lane(group.lanes);
    const auto needed = static_cast<Lanes>(source(group, 0)[lane] & live_);
    return std::pair{lane, first_lane(needed & ~partners_of(group, lane))};
  }
  return std::nullopt;
}

}  // namespace assay::ptx
