#include "core/sim/foreign_log.h"

#include <algorithm>
#include <utility>

namespace assay::sim {

ForeignLog::ForeignLog(int64_t bytes, int64_t start, bool is_shared)
    : count_(bytes / kChunkBytes + 2),
      start_(start % kChunkBytes),
      is_shared_(is_shared),
      chunks_(count_) {}

void ForeignLog::clear() {
  if (visits_.size() == 1) return;
  std::fill_n(chunks_.data(), count_, Chunk{});
  visits_.resize(1);
  unused_ = 0;
}

std::vector<ForeignLog::Conflict> ForeignLog::record(Access access, int64_t offset, int bytes,
                                                     const Actor& actor) {
  std::vector<Conflict> conflicts;
  record(access, offset, bytes, actor, &conflicts);
  return conflicts;
}

bool ForeignLog::record(Access access, int64_t offset, int bytes, const Actor& actor,
                        std::vector<Conflict>* conflicts) {
  Visit visit{.epoch = actor.epoch,
              .lanes = lane_bit(actor.lane()),
              .site = actor.site,
              .completion = actor.completion,
              .block = static_cast<uint32_t>(actor.order->block()),
              .access = access,
              .agent = actor.agent};
  const int64_t end = start_ + offset + bytes;
  for (int64_t at = start_ + offset; at < end; at = (at | (kChunkBytes - 1)) + 1) {
    const int64_t index = at / kChunkBytes;
    const int64_t past = std::min<int64_t>(end - index * kChunkBytes, kChunkBytes);
    visit.bytes = static_cast<Bytes>((1U << past) - (1U << at % kChunkBytes));
    if (!compare(index, visit, actor, conflicts)) return false;
    Chunk& chunk = chunks_[index];
    if (access == Access::write) supersede(chunk, visit, actor);
    add(chunk.list_of(access), visit, actor);
  }
  return true;
}

bool ForeignLog::compare(int64_t chunk, const Visit& present, const Actor& actor,
                         std::vector<Conflict>* conflicts) {
  const auto [writes, reads, updates] = chunks_[chunk];
  const uint32_t kinds = conflicting_kinds(present.access);
  for (const uint32_t list : {writes, is_write(present.access) ? reads : 0, updates}) {
    for (uint32_t at = list; at != 0; at = visits_[at].next) {
      const Visit& earlier = visits_[at];
      const Bytes common = earlier.bytes & present.bytes;
      if (common == 0 || (kinds & bit_of(earlier.access)) == 0 ||
          !(earlier.is_foreign() || present.is_foreign()))
        continue;
      // Every scope holds the threads of one block.
      if (is_atomic(earlier.access) && is_atomic(present.access) && earlier.block == present.block)
        continue;
      const auto [lanes, reason] = judge(earlier, actor);
      if (lanes == 0) continue;
      if (conflicts == nullptr) return false;
      const int first = std::countr_zero(common);
      const Racer racer{earlier.access, warp_of(earlier.epoch) * kWarpSize + first_lane(lanes),
                        actor.order->timeline().block_of(earlier.epoch), earlier.site,
                        earlier.agent};
      conflicts->push_back({racer, reason, chunk * kChunkBytes + first - start_,
                            kChunkBytes - std::countl_zero(common) - first, earlier.epoch, lanes,
                            earlier.completion != 0});
    }
  }
  return true;
}

ForeignLog::Verdict ForeignLog::judge(const Visit& earlier, const Actor& actor) {
  const BlockOrder& order = *actor.order;
  if (earlier.completion != 0) {
    if (earlier.completion != known_completion_ || actor.epoch != known_epoch_) known_lanes_ = 0;
    if (has_lane(known_lanes_, actor.lane())) return {};
    if (!order.has_completed(earlier.completion, actor.thread))
      return {earlier.lanes, Race::unawaited};
    known_completion_ = earlier.completion;
    known_epoch_ = actor.epoch;
    known_lanes_ |= lane_bit(actor.lane());
    return {};
  }
  if (!is_write(earlier.access))
    return {order.unfinished(earlier.epoch, earlier.lanes, actor.thread)};

  // Triton and CUTLASS feed a wgmma from cp.async with no proxy fence.
  if (actor.agent < Agent::bulk_copy || earlier.agent == Agent::copy)
    return {order.unordered(earlier.epoch, earlier.lanes, actor.thread)};
  const Lanes unfenced = order.unfenced(actor, is_shared_, earlier.epoch, earlier.lanes);
  // Within a cluster, what has been fenced has been ordered too.
  if (unfenced == 0 && is_shared_) return {};
  const Lanes unordered = order.unordered(earlier.epoch, earlier.lanes, actor.thread);
  return unordered != 0 ? Verdict{unordered} : Verdict{unfenced, Race::unfenced};
}

void ForeignLog::supersede(Chunk& chunk, const Visit& write, const Actor& actor) {
  for (uint32_t* link : {&chunk.writes, &chunk.reads, &chunk.updates}) {
    while (*link != 0) {
      Visit& earlier = visits_[*link];
      // Work that may yet land with the same bytes stays in the way of other values.
      const bool is_pending = earlier.completion != 0 && earlier.access == Access::write &&
                              (earlier.bytes & write.bytes) != 0 &&
                              judge(earlier, actor).lanes != 0;
      if (!is_pending) earlier.bytes &= ~write.bytes;
      if (earlier.bytes == 0) {
        unlink(*link);
      } else {
        link = &earlier.next;
      }
    }
  }
}

bool ForeignLog::add_to_product(uint32_t list, Visit visit) {
  for (uint32_t at = list; at != 0; at = visits_[at].next) {
    Visit& other = visits_[at];
    if (other.agent != Agent::product ||
        warp_of(other.epoch) / kWarpsInGroup != warp_of(visit.epoch) / kWarpsInGroup)
      continue;
    visit.next = other.next;
    if (visit.completion > other.completion) other = visit;
    return true;
  }
  return false;
}

bool ForeignLog::add_to_warp(uint32_t& list, const Visit& visit, Epoch oldest) {
  bool is_added = false;
  for (uint32_t* link = &list; *link != 0 && visits_[*link].epoch >= oldest;) {
    Visit& other = visits_[*link];
    if (warp_of(other.epoch) == warp_of(visit.epoch) && other.bytes == visit.bytes &&
        other.block == visit.block && other.access == visit.access && other.completion == 0) {
      const bool is_present = other.epoch == visit.epoch && other.site == visit.site;
      if (is_present && (other.lanes & visit.lanes) != 0) return true;
      other.lanes = is_present ? other.lanes | visit.lanes : other.lanes & ~visit.lanes;
      is_added = is_added || is_present;
    }
    if (other.lanes == 0) {
      unlink(*link);
    } else {
      link = &other.next;
    }
  }
  return is_added;
}

void ForeignLog::add(uint32_t& list, Visit visit, const Actor& actor) {
  if (visit.agent == Agent::product && add_to_product(list, visit)) return;
  // Other blocks' reads of global memory are too many to go through.
  if (visit.completion == 0 && add_to_warp(list, visit, is_shared_ ? 0 : actor.turn_start)) return;
  if (unused_ == 0) {
    unused_ = visits_.size();
    visits_.emplace_back();
  }
  const uint32_t index = std::exchange(unused_, visits_[unused_].next);
  visit.next = std::exchange(list, index);
  visits_[index] = visit;
}

void ForeignLog::unlink(uint32_t& link) {
  const uint32_t index = std::exchange(link, visits_[link].next);
  visits_[index].next = std::exchange(unused_, index);
}

}  // namespace assay::sim
