#include "core/sim/async_copies.h"

#include <algorithm>

namespace assay::sim {

void AsyncCopies::start(const Actor& actor, End to, End from, int bytes, int read_bytes) {
  if (!to.buffer->is_aligned(to.offset, bytes))
    to.buffer->fail_alignment(Access::write, to.offset, bytes, actor);
  if (read_bytes > 0 && !from.buffer->is_aligned(from.offset, bytes))
    from.buffer->fail_alignment(Access::read, from.offset, bytes, actor);

  const int piece = std::min(read_bytes & -read_bytes, kWordBytes);
  Copy whole{to,    from,       bytes,   read_bytes,
             piece, actor.site, nullptr, queue_of(actor.thread).groups};
  if (whole.try_read(actor)) {
    enqueue(whole, actor);
    return;
  }
  for (int first = 0; first < bytes; first += kWordBytes) {
    Copy word = whole.word_at(first);
    word.read(actor);
    enqueue(word, actor);
  }
}

void AsyncCopies::enqueue(Copy copy, const Actor& actor) {
  const auto [buffer, offset] = copy.to;
  buffer->touch(Access::write, offset, copy.bytes, actor.through(Agent::copy, 0));
  buffer->forget(offset, copy.bytes);
  std::vector<Target>& targets = targets_[buffer];
  targets.resize(buffer->size() / kWordBytes);
  copy.target = &targets[offset / kWordBytes];
  for (int i = 0; i < copy.bytes / kWordBytes; ++i) {
    const Target before = copy.target[i];
    copy.target[i] = {before.copies + 1, copy.word(i),
                      before.copies > 0 && (before.is_contested || before.bits != copy.word(i))};
  }
  queue_of(actor.thread).copies.push_back(copy);
}

void AsyncCopies::await(Actor actor, int64_t pending) {
  auto& [copies, groups] = queue_of(actor.thread);
  const auto end = std::ranges::lower_bound(copies, groups - pending, {}, &Copy::group);
  for (const Copy& copy : std::span(copies.begin(), end)) land(copy, actor);
  copies.erase(copies.begin(), end);
}

void AsyncCopies::hand_over(Actor actor) {
  for (const Copy& copy : std::exchange(queue_of(actor.thread).copies, {})) {
    land(copy, actor);
    actor.site = copy.site;
    copy.to.buffer->note_late_write(copy.to.offset, copy.bytes, actor);
  }
}

void AsyncCopies::land(const Copy& copy, Actor actor) {
  actor = actor.through(Agent::copy, 0);
  actor.site = copy.site;
  if (try_land_whole(copy, actor)) return;
  for (int first = 0; first < copy.bytes; first += kWordBytes) {
    Copy word = copy.word_at(first);
    const auto [buffer, offset] = word.to;
    buffer->touch(Access::write, offset, kWordBytes, actor);
    --word.target->copies;
    if (word.target->is_contested || word.is_overtaken(actor))
      word.undefined = Undefined::wholly(
          Taint::of(Taint::disturbed_copy, actor.thread, word.site, offset, buffer->id()));
    buffer->put(offset, kWordBytes, word.word(0), word.undefined);
  }
}

bool AsyncCopies::try_land_whole(const Copy& copy, const Actor& actor) {
  const auto [buffer, offset] = copy.to;
  const std::span targets(copy.target, copy.bytes / kWordBytes);
  if (copy.bytes == kWordBytes || buffer->may_race() || !buffer->is_unwritten(offset, copy.bytes) ||
      std::ranges::any_of(targets, &Target::is_contested))
    return false;
  if (copy.read_bytes > 0 && copy.from.buffer->spec().role != BufferRole::input) {
    Copy again = copy;
    if (!again.try_read(actor) || again.bits != copy.bits) return false;
  }
  buffer->touch(Access::write, offset, copy.bytes, actor);
  for (Target& target : targets) --target.copies;
  for (int at = 0; at < copy.bytes; at += 8) buffer->put(offset + at, 8, copy.bits[at / 8]);
  return true;
}

void AsyncCopies::clear() {
  for (auto& [copies, groups] : threads_) {
    for (const Copy& copy : copies) std::fill_n(copy.target, copy.bytes / kWordBytes, Target{});
    copies.clear();
    groups = 0;
  }
}

AsyncCopies::Copy AsyncCopies::Copy::word_at(int first) const {
  Copy own = *this;
  own.to.offset += first;
  own.from.offset += first;
  own.bytes = kWordBytes;
  own.read_bytes = std::min(read_bytes - first, kWordBytes);
  own.target = target != nullptr ? target + first / kWordBytes : nullptr;
  own.bits = {word(first / kWordBytes), 0};
  return own;
}

bool AsyncCopies::Copy::try_read(const Actor& actor) {
  if (bytes == kWordBytes || to.buffer->may_race() || !to.buffer->is_within(to.offset, bytes))
    return false;
  return read_bytes == 0 ||
         (read_bytes == bytes && !from.buffer->may_race() &&
          from.buffer->try_load(from.offset, 8, actor, std::span(bits).first(bytes / 8)));
}

void AsyncCopies::Copy::read(const Actor& actor) {
  bits = {};
  for (int at = 0; at < read_bytes; at += piece) {
    const int64_t offset = from.offset + at;
    from.buffer->touch(Access::read, offset, piece, actor);
    bits[0] |= from.buffer->get(offset, piece) << (8 * at);
    if (const Undefined part = from.buffer->undefined_at(offset, piece, actor))
      undefined = {undefined.bits | part.bits << (8 * at), part.taint};
  }
}

bool AsyncCopies::Copy::is_overtaken(const Actor& actor) {
  if (!to.buffer->is_unwritten(to.offset, kWordBytes) &&
      to.buffer->get(to.offset, kWordBytes) != bits[0])
    return true;
  if (read_bytes <= 0 || from.buffer->spec().role == BufferRole::input) return false;
  Copy again = *this;
  again.read(actor);
  if (again.undefined) undefined = again.undefined;
  return again.bits != bits;
}

}  // namespace assay::sim
