// A ShadowBuffer's accesses by asynchronous work, and by other blocks of a cluster.

#include <algorithm>

#include "core/sim/memory.h"

namespace assay::sim {

Taint Payload::taint_in(int64_t at, int count) const {
  for (int i = 0; i < count && !taints.empty(); ++i) {
    if (taints[at + i]) return taints[at + i];
  }
  return {};
}

void ShadowBuffer::note_foreign(Access access, int64_t offset, int bytes, const Actor& actor,
                                const void* written) {
  if (!foreign_) {
    if (!is_screened_ || space() == Space::shared)
      review_->notes.restart_for_foreign_accesses(spec().name);
    if (!screen_->note_apart(access, offset, bytes)) suspect();
    return;
  }
  for (const ForeignLog::Conflict& conflict : foreign_->record(access, offset, bytes, actor)) {
    const bool repeats_value =
        written != nullptr && conflict.earlier.access == Access::write &&
        is_defined(conflict.offset, conflict.bytes) &&
        std::memcmp(data_ + conflict.offset,
                    static_cast<const std::byte*>(written) + (conflict.offset - offset),
                    conflict.bytes) == 0;
    if (!repeats_value) weigh(conflict, access, actor);
  }
}

// What a thread reads in a race is followed, since it may come to nothing. Asynchronous work reads
// only what it needs.
void ShadowBuffer::weigh(const ForeignLog::Conflict& conflict, Access access, const Actor& actor) {
  Race race{id_,   conflict.offset, conflict.earlier, Racer::of(access, actor), conflict.reason,
            owner_};
  const bool reads_now = !is_write(access) && actor.completion == 0;
  const bool has_read = !is_write(conflict.earlier.access) && !conflict.is_async;
  if (review_->is_strict || !(reads_now || has_read)) report_race(race, actor);
  if (review_->faults.has(FindingKind::race, race.earlier.site, race.later.site)) return;
  for (race.offset = conflict.offset >> shift_ << shift_;
       race.offset < conflict.offset + conflict.bytes; race.offset += layout_.grain) {
    review_->notes.add_racing_reads(race,
                                    (reads_now ? actor.epoch : conflict.epoch) - actor.launch_start,
                                    reads_now ? lane_bit(actor.lane()) : conflict.lanes);
  }
}

bool ShadowBuffer::try_note_foreign(Access access, const WarpAccess& places, Actor actor) {
  if (may_race()) return false;
  const int first = actor.thread;
  for (const int lane : EachBit{places.lanes()}) {
    actor.thread = first + lane;
    if (!foreign_->try_record(access, places.begin() + places.offset(lane), places.width(), actor))
      return false;
  }
  return true;
}

void ShadowBuffer::require_range(Access access, int64_t offset, int bytes,
                                 const Actor& actor) const {
  if (!is_within(offset, bytes))
    fail_bounds(access, offset < 0 ? offset : std::max(offset, size_), actor);
}

void ShadowBuffer::read_range(int64_t offset, int bytes, const Actor& actor, Payload& payload,
                              int64_t at, Access access) {
  require_range(access, offset, bytes, actor);
  if (prepare(access, offset, bytes, actor)) note_foreign(access, offset, bytes, actor, nullptr);
  for (int64_t done = 0; done < bytes;) {
    const int64_t from = offset + done < period_ ? offset + done : (offset + done) % period_;
    const int64_t count = std::min(bytes - done, period_ - from);
    std::memcpy(&payload.bytes[at + done], data_ + from, count);
    done += count;
  }
  if (is_defined(offset, bytes)) return;
  payload.taints.resize(payload.bytes.size());
  for (int i = 0; i < bytes; ++i) {
    if (const Undefined byte = undefined_in_byte(offset + i, actor))
      payload.taints[at + i] = byte.taint;
  }
}

void ShadowBuffer::write_range(int64_t offset, int bytes, const Actor& actor,
                               const Payload& payload, int64_t at) {
  require_range(Access::write, offset, bytes, actor);
  const bool has_taints = static_cast<bool>(payload.taint_in(at, bytes));
  if (prepare(Access::write, offset, bytes, actor))
    note_foreign(Access::write, offset, bytes, actor, has_taints ? nullptr : &payload.bytes[at]);
  put_range(offset, bytes, payload, at);
}

void ShadowBuffer::put_range(int64_t offset, int bytes, const Payload& payload, int64_t at) {
  std::memcpy(own_data_.data() + offset, &payload.bytes[at], bytes);
  std::fill_n(&states_[offset >> shift_], bytes >> shift_, State::defined);
  last_written_ = offset + bytes - std::max<int64_t>(size_of(spec().dtype), layout_.grain);
  bytes_written_ += bytes;
  for (int cell = 0; !payload.taints.empty() && cell < bytes; cell += layout_.grain) {
    Undefined undefined;
    for (int i = 0; i < layout_.grain; ++i) {
      if (const Taint taint = payload.taints[at + cell + i])
        undefined = {undefined.bits | byte_mask(1) << (8 * i), taint};
    }
    if (undefined) put_undefined(offset + cell, layout_.grain, undefined);
  }
}

}  // namespace assay::sim
