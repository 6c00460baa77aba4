#include "core/sim/races.h"

#include <algorithm>

namespace assay::sim {
namespace {

/// Names one of `lanes`, and if it can, one whose site is known.
Racer racer_in(Access earlier, const ShadowCell& visit, Lanes lanes, int64_t block) {
  uint32_t mark = first_lane(lanes);
  for (const uint32_t known : {visit.second, visit.first & ~ShadowCell::kHidesMore}) {
    if (has_lane(lanes, static_cast<int>(known % kWarpSize))) mark = known;
  }
  return {earlier, warp_of(visit.epoch) * kWarpSize + static_cast<int>(mark % kWarpSize), block,
          mark / kWarpSize};
}

}  // namespace

std::optional<RaceDetector::Conflict> RaceDetector::record(Access access, int64_t cell,
                                                           const Actor& actor, bool keeps_value) {
  const uint32_t kinds = histories_against(access);
  if (const std::optional<Racer> earlier = find_conflict(kinds, access, cell, actor)) {
    const uint32_t others = kinds & ~(bit_of(Access::write) | 1U << kRepeatedWrites);
    const bool is_repeat = keeps_value && earlier->access == Access::write &&
                           !history_of(Access::write).older[cell].hides_more() &&
                           !find_conflict(others, access, cell, actor);
    if (is_repeat) record_repeat(cell, actor);
    return Conflict{*earlier, is_repeat};
  }
  start_history(static_cast<int>(access));
  if (access == Access::write) {
    record_write(cell, actor);
  } else {
    remember(access, cell, ShadowCell::by(actor, lane_bit(actor.lane())),
             {actor, is_block_private_});
  }
  return std::nullopt;
}

// Whatever would race with an earlier visit now races with this write, so those are forgotten.
void RaceDetector::record_write(int64_t cell, const Actor& actor) {
  const HappensBefore order(actor, is_block_private_);
  ShadowCell own = ShadowCell::by(actor, lane_bit(actor.lane()));
  for (const int kind : EachBit{seen_}) {
    for (const ZeroedArray<ShadowCell>* visits :
         {&histories_[kind].older, &histories_[kind].newer}) {
      if (!*visits || order.is_settled((*visits)[cell])) continue;
      (*visits)[cell] = {};
      own.first |= ShadowCell::kHidesMore;
    }
  }
  history_of(Access::write).older[cell] = own;
}

void RaceDetector::record_repeat(int64_t cell, const Actor& actor) {
  ShadowCell& writers = history_of(Access::write).older[cell];
  const ShadowCell own = ShadowCell::by(actor, lane_bit(actor.lane()));
  if (writers.epoch == actor.epoch) {
    writers.add(own);
    return;
  }
  start_history(kRepeatedWrites);
  const History& repeated = histories_[kRepeatedWrites];
  HappensBefore(actor, is_block_private_).keep(writers, repeated.older[cell], repeated.newer[cell]);
  writers = own;
}

bool RaceDetector::is_written(int64_t cell, const Actor& actor) const {
  // The newer slot is used only once the older has a visit of this launch.
  return std::ranges::any_of(std::array{Access::write, Access::atomic, Access::block_atomic},
                             [&](Access kind) {
                               return (seen_ & bit_of(kind)) != 0 &&
                                      history_of(kind).older[cell].epoch >= actor.launch_start;
                             });
}

void RaceDetector::start_history(int kind) {
  if ((seen_ & 1U << kind) != 0) return;
  History& history = histories_[kind];
  history.older = ZeroedArray<ShadowCell>(cells_);
  if (kind != static_cast<int>(Access::write)) history.newer = ZeroedArray<ShadowCell>(cells_);
  seen_ |= 1U << kind;
}

std::optional<Racer> RaceDetector::find_conflict(uint32_t kinds, Access access, int64_t cell,
                                                 const Actor& actor) const {
  for (const int kind : EachBit{kinds}) {
    const Access earlier = kind == kRepeatedWrites ? Access::write : static_cast<Access>(kind);
    const auto& [older, newer] = histories_[kind];
    if (auto racer = find_conflict(earlier, older[cell], access, actor)) return racer;
    if (!newer) continue;
    if (auto racer = find_conflict(earlier, newer[cell], access, actor)) return racer;

    // The forgotten visits came after the older one. They matter unless all were this block's
    // atomics, or came before its barrier.
    const ShadowCell& first = older[cell];
    const bool are_own = is_block_private_ || first.epoch >= actor.turn_start;
    if (first.hides_more() && !HappensBefore(actor, is_block_private_).is_past(first) &&
        !(are_own && is_atomic(earlier) && is_atomic(access)))
      return racer_in(earlier, first, first.lanes, actor.order->timeline().block_of(first.epoch));
  }
  return std::nullopt;
}

std::optional<Racer> RaceDetector::find_conflict(Access earlier, const ShadowCell& visit,
                                                 Access access, const Actor& actor) const {
  if (HappensBefore(actor, is_block_private_).is_past(visit)) return std::nullopt;
  const int64_t block = actor.order->timeline().block_of(visit.epoch);
  if (is_atomic(earlier) && is_atomic(access) && block == actor.order->block()) return std::nullopt;
  const Lanes lanes = actor.order->unordered(visit.epoch, visit.lanes, actor.thread);
  if (lanes == 0) return std::nullopt;
  // Several writers have all stored the one value, so a reader need follow only one.
  if (earlier == Access::write && !is_write(access) && lanes != visit.lanes) return std::nullopt;
  return racer_in(earlier, visit, lanes, block);
}

}  // namespace assay::sim
