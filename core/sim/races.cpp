#include "core/sim/races.h"

namespace assay::sim {
namespace {

/// Names one of `lanes`, and if it can, one whose site is known.
Conflict conflict_with(Access earlier, const Visit& visit, Lanes lanes, int64_t block) {
  uint32_t mark = first_lane(lanes);
  for (const uint32_t known : {visit.second, visit.first}) {
    if (has_lane(lanes, static_cast<int>(known % kWarpSize))) mark = known;
  }
  return {earlier, warp_of(visit.epoch) * kWarpSize + static_cast<int>(mark % kWarpSize), block,
          mark / kWarpSize};
}

}  // namespace

std::optional<Conflict> RaceDetector::record(Access access, int64_t cell, const Actor& actor) {
  for (const int kind : EachBit{seen_ & rivals_of(access)}) {
    for (const ZeroedArray<Visit>* visits : {&histories_[kind].older, &histories_[kind].newer}) {
      if (!*visits) continue;
      if (auto conflict = find_conflict(static_cast<Access>(kind), (*visits)[cell], access, actor))
        return conflict;
    }
  }
  start_history(access);
  remember(access, cell, Visit::by(actor, lane_bit(actor.lane())), {actor, is_block_private_});
  return std::nullopt;
}

void RaceDetector::record_repeat(int64_t cell, const Actor& actor) {
  Visit& writers = history_of(Access::write).older[cell];
  const Visit own = Visit::by(actor, lane_bit(actor.lane()));
  if (writers.epoch == actor.epoch) {
    writers.add(own);
    return;
  }
  // Like a read, the other write stands only in the way of one that changes the value.
  start_history(Access::read);
  remember(Access::read, cell, writers, {actor, is_block_private_});
  writers = own;
}

std::optional<Conflict> RaceDetector::find_write(int64_t cell, const Timeline& timeline) const {
  for (const Access kind : {Access::write, Access::atomic, Access::block_atomic}) {
    if (!has_seen(kind)) continue;
    // The newer slot is used only once the older has a visit of this launch.
    const Visit& visit = history_of(kind).older[cell];
    if (visit.epoch >= timeline.launch_start())
      return conflict_with(kind, visit, visit.lanes, timeline.block_of(visit.epoch));
  }
  return std::nullopt;
}

void RaceDetector::start_history(Access access) {
  if (has_seen(access)) return;
  History& history = histories_[static_cast<size_t>(access)];
  history.older = ZeroedArray<Visit>(cells_);
  if (access != Access::write) history.newer = ZeroedArray<Visit>(cells_);
  seen_ |= bit_of(access);
}

std::optional<Conflict> RaceDetector::find_conflict(Access earlier, Visit& visit, Access access,
                                                    const Actor& actor) const {
  if (Hindsight(actor, is_block_private_).is_past(visit)) return std::nullopt;
  const int64_t block = actor.order->timeline().block_of(visit.epoch);
  if (earlier >= Access::atomic_read && access >= Access::atomic_read &&
      block == actor.order->block())
    return std::nullopt;
  const Lanes lanes = actor.order->unordered(visit.epoch, visit.lanes, actor.thread);
  if (lanes == 0) {
    // Whatever would race with it now races with this write.
    if (access == Access::write) visit = {};
    return std::nullopt;
  }
  // Several writers have all stored the one value, so a reader need follow only one.
  if (earlier == Access::write && !is_write(access) && lanes != visit.lanes) return std::nullopt;
  return conflict_with(earlier, visit, lanes, block);
}

}  // namespace assay::sim
