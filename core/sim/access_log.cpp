#include "core/sim/access_log.h"

#include <utility>

namespace assay::sim {
namespace {

constexpr int kWrites = static_cast<int>(Access::write);

Racer racer_at(Access access, Epoch epoch, Lanes lanes, Site site, const Actor& present) {
  return {access, warp_of(epoch) * kWarpSize + first_lane(lanes),
          present.order->timeline().block_of(epoch), site};
}

bool are_same(const std::optional<AccessLog::Value>& a, const std::optional<AccessLog::Value>& b) {
  return a && b && a->bits == b->bits;
}

}  // namespace

template <class Visit>
void AccessLog::filter(uint32_t& list, Visit visit) {
  for (uint32_t* link = &list; *link != 0;) {
    Entry& entry = entries_[*link];
    if (visit(entry)) {
      link = &entry.next;
    } else {
      unused_.push_back(*link);
      *link = entry.next;
    }
  }
}

std::vector<AccessLog::Conflict> AccessLog::record(Access access, int64_t cell, const Actor& actor,
                                                   const std::optional<Value>& value) {
  Lists& lists = lists_[cell];
  mark_unordered(access, lists, actor);
  std::vector<Conflict> conflicts = conflicts_in(access, lists, actor, value);
  if (access == Access::write) supersede(lists, value);
  add(lists[static_cast<int>(access)], actor, value);
  return conflicts;
}

// No compiler moves a store before its own thread's load of that place, and by the time of a
// shuffle the other lanes have run that load too.
bool AccessLog::has_shared_in(const Entry& read, const Actor& writer) {
  return warp_of(read.epoch) == writer.thread / kWarpSize && has_lane(read.lanes, writer.lane()) &&
         writer.order->timeline().block_of(read.epoch) == writer.order->block() &&
         read.meetings != writer.order->meetings_of(writer.thread);
}

void AccessLog::mark_unordered(Access access, Lists& lists, const Actor& actor) {
  const Epoch floor = is_block_private_ ? actor.barrier : actor.launch_start;
  const BlockOrder& order = *actor.order;
  for (const int kind : EachBit{conflicting_kinds(access) % (1U << kAccessKinds)}) {
    const bool are_atomic = is_atomic(access) && is_atomic(static_cast<Access>(kind));
    // The atomics on one place happen in one order. So the thread that has drawn the last ticket
    // may reset the counter with a plain store.
    bool follows_ticket = false;
    filter(lists[kind], [&](Entry& entry) {
      if (entry.epoch < floor) return false;
      entry.unordered =
          follows_ticket || (are_atomic && order.timeline().block_of(entry.epoch) == order.block())
              ? 0
              : order.unordered(entry.epoch, entry.lanes, actor.thread);
      if (kind == static_cast<int>(Access::read) && has_shared_in(entry, actor))
        entry.unordered = 0;
      if (access == Access::write && entry.observes && entry.unordered == 0) follows_ticket = true;
      return true;
    });
  }
}

std::vector<AccessLog::Conflict> AccessLog::conflicts_in(Access access, Lists& lists,
                                                         const Actor& actor,
                                                         const std::optional<Value>& value) {
  // The current writes race with each other, and any of them may be the one that lasts.
  bool follows_one = false;
  bool races_with_one = false;
  bool keeps_value = true;
  for (uint32_t at = lists[kWrites]; at != 0; at = entries_[at].next) {
    const Entry& write = entries_[at];
    if (!write.is_current) continue;
    follows_one = follows_one || write.unordered != write.lanes;
    races_with_one = races_with_one || write.unordered != 0;
    keeps_value = keeps_value && are_same(write.value, value);
  }

  std::vector<Conflict> conflicts;
  for (const int index : EachBit{conflicting_kinds(access) % (1U << kAccessKinds)}) {
    const auto earlier = static_cast<Access>(index);
    const bool sees_either = is_write(access) ? !is_write(earlier) && races_with_one && keeps_value
                                              : earlier == Access::write && follows_one;
    for (uint32_t at = lists[index]; at != 0; at = entries_[at].next) {
      const Entry& entry = entries_[at];
      if (entry.unordered == 0 || (sees_either && entry.is_current)) continue;
      Conflict::Kind kind = Conflict::other_value;
      if (!is_write(earlier) || !is_write(access)) {
        kind = Conflict::read_write;
      } else if (are_same(entry.value, value)) {
        kind = Conflict::same_value;
      } else if (entry.is_current && entry.value && entry.value->is_rounded && value &&
                 value->is_rounded) {
        kind = Conflict::rounded_value;
      }
      conflicts.push_back({kind, racer_at(earlier, entry.epoch, entry.unordered, entry.site, actor),
                           entry.epoch, entry.unordered});
    }
  }
  return conflicts;
}

// A write of the same value as this one may yet race with it, and with what came just before it.
// So the accesses to the previous value are kept, and only those to older ones are dropped.
void AccessLog::supersede(Lists& lists, const std::optional<Value>& value) {
  bool is_new_value = true;
  for (uint32_t at = lists[kWrites]; at != 0; at = entries_[at].next) {
    const Entry& write = entries_[at];
    if (write.is_current && write.unordered != 0) return;
    if (write.is_current) is_new_value = is_new_value && !are_same(write.value, value);
  }
  for (uint32_t& list : lists) {
    filter(list, [&](Entry& entry) {
      if (!is_new_value) return !entry.is_current || entry.unordered != 0;
      return std::exchange(entry.is_current, false) || entry.unordered != 0;
    });
  }
}

void AccessLog::add(uint32_t& list, const Actor& actor, const std::optional<Value>& value) {
  // Reads that no write ever follows would otherwise pile up, block after block.
  if (list != 0 && entries_[list].epoch < (is_block_private_ ? actor.barrier : actor.launch_start))
    filter(list, [](const Entry& /*entry*/) { return false; });
  const Lanes own = lane_bit(actor.lane());
  const uint32_t meetings = actor.order->meetings_of(actor.thread);
  for (uint32_t at = list; at != 0 && entries_[at].epoch == actor.epoch; at = entries_[at].next) {
    Entry& entry = entries_[at];
    if (entry.is_current && entry.site == actor.site && entry.value == value &&
        entry.meetings == meetings) {
      entry.lanes |= own;
      return;
    }
  }
  if (unused_.empty()) {
    unused_.push_back(entries_.size());
    entries_.emplace_back();
  }
  entries_[unused_.back()] = {actor.epoch, own, actor.site, list, value, meetings, actor.observes};
  list = unused_.back();
  unused_.pop_back();
}

void AccessLog::forget(int64_t cell) {
  for (uint32_t& list : lists_[cell]) filter(list, [](const Entry& /*entry*/) { return false; });
}

std::optional<Racer> AccessLog::find_write(int64_t cell, const Actor& actor) const {
  for (const Access kind : {Access::write, Access::atomic, Access::block_atomic}) {
    const Entry& newest = entries_[lists_[cell][static_cast<int>(kind)]];
    if (newest.epoch >= actor.launch_start)
      return racer_at(kind, newest.epoch, newest.lanes, newest.site, actor);
  }
  return std::nullopt;
}

}  // namespace assay::sim
