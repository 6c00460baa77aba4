// A warp's use of mbarriers.

#include "core/sim/ptx/warp.h"

namespace assay::ptx {
namespace {

/// Those among `lanes` whose sources are all the same as the first one's.
Lanes lanes_like_first(const WarpRegisters& registers, const Group& group, Lanes lanes) {
  const int first = sim::first_lane(lanes);
  for (const Ref ref : group.op().sources) {
    const Words& words = registers[group.place(ref)].low;
    for (const int lane : EachBit{lanes})
      lanes &= words[lane] == words[first] ? ~0U : ~sim::lane_bit(lane);
  }
  return lanes;
}

}  // namespace

// Another warp may be about to initialise it. If so, that is a race, whose other half is yet to be
// named.
Mbarrier* Warp::find_mbarrier(const Place& place, const Group& group, int lane) {
  const auto found = place.block->mbarriers.find({place.buffer, place.offset});
  if (found != place.block->mbarriers.end()) return &found->second;
  if (!place.buffer->is_within(place.offset, Mbarrier::kBytes))
    place.buffer->fail_bounds(Access::atomic, place.offset, actor_of(group, lane));
  stalls_.assign(kWarpSize, {place, group.site()});
  return nullptr;
}

void Warp::set_up_mbarriers(const UseMbarrier& use, const Group& group, Lanes lanes) {
  for (const int lane : EachBit{lanes}) {
    const auto [buffer, offset, owner] = place_at(use.barrier, group, 0, lane, Mbarrier::kBytes);
    const sim::Actor actor = actor_of(group, lane);
    if (owner != &block_ || buffer->space() != Space::shared) {
      throw sim::Fault(FindingKind::crash,
                       "{} sets up an mbarrier{} outside its block's shared memory", describe(lane),
                       at(group));
    }
    sim::Stored stored{use.kind == UseMbarrier::init ? Mbarrier::kContents : 0};
    buffer->touch(Access::write, offset, Mbarrier::kBytes, actor, &stored);
    buffer->put(offset, Mbarrier::kBytes, stored.bits);
    Mbarrier& barrier =
        block_.mbarriers.try_emplace({buffer, offset}, grid_.machine, *buffer, offset)
            .first->second;
    const Mbarrier::Party party = party_of(group, sim::lane_bit(lane));
    if (use.kind == UseMbarrier::init) {
      barrier.init(party, source(group, 1).low[lane]);
    } else {
      barrier.invalidate(party);
    }
  }
  ++grid_.signals;
}

void Warp::visit_mbarrier(const UseMbarrier& use, const Place& place, const Group& group,
                          const sim::Moment& moment) {
  if (use.kind == UseMbarrier::test) {
    throw sim::Fault(FindingKind::crash, "{} waits for another block's mbarrier{}",
                     describe(sim::first_lane(moment.lanes)), at(group));
  }
  for (const int lane : EachBit{moment.lanes}) {
    sim::Actor actor = actor_of(group, lane);
    actor.epoch = moment.epoch;
    place.block->visitors.admit(Access::atomic, *place.buffer, place.offset, actor);
  }
}

bool Warp::step(const UseMbarrier& use, const Op& op, Group& group, Lanes lanes) {
  // How long a test sleeps changes no result, and libcu++ leaves that undefined under -G.
  for (const Ref ref : std::span(op.sources).first(use.kind == UseMbarrier::test ? 2 : 3))
    require_defined(group, ref, lanes, "an mbarrier's operand");
  if (use.kind <= UseMbarrier::invalidate) {
    set_up_mbarriers(use, group, lanes);
    return true;
  }
  // The op may have to be tried again, so nothing counts until every mbarrier has been found.
  std::vector<std::tuple<Place, Mbarrier*, Mbarrier::Party>> uses;
  for (Lanes left = lanes, alike = 0; left != 0; left &= ~alike) {
    alike = lanes_like_first(*registers_, group, left);
    const Place place = place_at(use.barrier, group, 0, sim::first_lane(left), Mbarrier::kBytes);
    Mbarrier* barrier = find_mbarrier(place, group, sim::first_lane(left));
    if (barrier == nullptr) return stall(group);
    uses.emplace_back(place, barrier, party_of(group, alike));
  }
  for (const auto& [place, barrier, party] : uses) {
    const Lanes own = party.moment.lanes;
    barrier->check_ready(party);
    if (place.block != &block_) visit_mbarrier(use, place, group, party.moment);
    const uint32_t parity = source(group, 1).low[sim::first_lane(own)];
    const Cell result = use_mbarrier(use, group, *barrier, party);
    if (!op.results.empty()) assign(group.place(op.results[0]), Row::of(result), own);
    if (use.kind != UseMbarrier::test) continue;
    const bool must_wait = !barrier->has_ended(parity);
    waiting_ = must_wait ? waiting_ | own : waiting_ & ~own;
    stalls_.resize(kWarpSize);
    for (const int lane : EachBit{must_wait ? own : 0}) stalls_[lane] = {place, group.site()};
  }
  return true;
}

Cell Warp::use_mbarrier(const UseMbarrier& use, const Group& group, Mbarrier& barrier,
                        const Mbarrier::Party& party) {
  const Lanes lanes = party.moment.lanes;
  const int64_t count = source(group, 1).low[sim::first_lane(lanes)];
  const int64_t bytes =
      int64_t{source(group, 2).low[sim::first_lane(lanes)]} * sim::count_lanes(lanes);
  if (use.kind == UseMbarrier::test) return test_mbarrier(group, barrier, party, count) ? 1 : 0;
  ++grid_.signals;
  if (use.kind == UseMbarrier::complete) {
    barrier.complete(party, bytes);
    return 0;
  }
  if (use.kind == UseMbarrier::track_copies) track_copies(barrier, group, lanes);
  // Copies that add no arrival hold the phase open, as announced bytes do.
  const bool holds =
      use.kind == UseMbarrier::expect || (use.kind == UseMbarrier::track_copies && count == 0);
  barrier.expect(party, bytes, holds);
  if (holds) {
    if (use.kind == UseMbarrier::track_copies) barrier.complete(party, 0);
    return 0;
  }
  const int64_t phase = barrier.phase();
  const Cell state = barrier.arrive(party, count, use.drops, use.is_relaxed);
  if (use.must_not_complete && barrier.phase() != phase) {
    throw sim::Fault(FindingKind::crash,
                     "{} ends an mbarrier's phase{} by an arrival with .noComplete",
                     describe(sim::first_lane(lanes)), at(group));
  }
  return state;
}

bool Warp::test_mbarrier(const Group& group, Mbarrier& barrier, const Mbarrier::Party& party,
                         uint64_t parity) {
  const Op& op = group.op();
  const bool is_delayed =
      std::get<UseMbarrier>(op.operation).may_give_up && block_.delays.is_due(op);
  const bool holds = barrier.test(party, parity, group, is_delayed);
  if (is_delayed && !holds && barrier.has_ended(parity)) {
    block_.delays.note_failure(op);
    block_.delays.sleep(source(group, 2).low[sim::first_lane(party.moment.lanes)]);
    // The other warps stay where they are, as if the delay had taken no time.
    start_turn();
  }
  return holds;
}

void Warp::track_copies(const Mbarrier& barrier, const Group& group, Lanes lanes) {
  for (const int lane : EachBit{lanes}) {
    const std::optional<int64_t> latest = block_.copies.latest_group_of(thread_of(lane));
    if (!latest) continue;
    const sim::Completion::Id completion = block_.order.start_work(barrier.completion());
    block_.copies.hand_over(actor_of(group, lane).through(sim::Agent::copy, completion));
    block_.tracked_copies.add(thread_of(lane), *latest, completion);
  }
}

}  // namespace assay::ptx
