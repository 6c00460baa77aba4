#include "core/sim/async_copies.h"

#include <algorithm>

namespace assay::sim {

void AsyncCopies::start(const Actor& actor, End to, End from, int bytes, int read_bytes) {
  if (!to.buffer->is_aligned(to.offset, bytes))
    to.buffer->fail_alignment(Access::write, to.offset, bytes, actor);
  if (read_bytes > 0 && !from.buffer->is_aligned(from.offset, bytes))
    from.buffer->fail_alignment(Access::read, from.offset, bytes, actor);

  const int piece = std::min(read_bytes & -read_bytes, kWordBytes);
  Queue& queue = queue_of(actor.thread);
  std::vector<Target>& targets = targets_[to.buffer];
  targets.resize(to.buffer->size() / kWordBytes);
  for (int first = 0; first < bytes; first += kWordBytes) {
    Word word{{to.buffer, to.offset + first},
              {from.buffer, from.offset + first},
              std::min(read_bytes - first, kWordBytes),
              piece,
              nullptr,
              queue.groups,
              actor.site};
    word.read(actor);
    to.buffer->touch(Access::write, word.to.offset, kWordBytes, actor.through(Agent::copy, 0));
    to.buffer->forget(word.to.offset, kWordBytes);
    word.target = &targets[word.to.offset / kWordBytes];
    const Target before = *word.target;
    *word.target = {before.copies + 1, word.bits,
                    before.copies > 0 && (before.is_contested || before.bits != word.bits)};
    queue.words.push_back(word);
  }
}

void AsyncCopies::await(Actor actor, int64_t pending) {
  auto& [words, groups] = queue_of(actor.thread);
  const auto end = std::ranges::lower_bound(words, groups - pending, {}, &Word::group);
  for (Word& word : std::span(words.begin(), end)) land(word, actor);
  words.erase(words.begin(), end);
}

void AsyncCopies::hand_over(Actor actor) {
  for (Word& word : std::exchange(queue_of(actor.thread).words, {})) {
    land(word, actor);
    actor.site = word.site;
    word.to.buffer->note_late_write(word.to.offset, kWordBytes, actor);
  }
}

void AsyncCopies::land(Word& word, Actor actor) {
  actor = actor.through(Agent::copy, 0);
  actor.site = word.site;
  const auto [buffer, offset] = word.to;
  buffer->touch(Access::write, offset, kWordBytes, actor);
  --word.target->copies;
  if (word.target->is_contested || word.is_overtaken(actor))
    word.undefined = Undefined::wholly(
        Taint::of(Taint::disturbed_copy, actor.thread, word.site, offset, buffer->id()));
  buffer->put(offset, kWordBytes, word.bits, word.undefined);
}

void AsyncCopies::clear() {
  for (auto& [words, groups] : threads_) {
    for (const Word& word : words) *word.target = {};
    words.clear();
    groups = 0;
  }
}

void AsyncCopies::Word::read(const Actor& actor) {
  bits = 0;
  for (int at = 0; at < read_bytes; at += piece) {
    const int64_t offset = from.offset + at;
    from.buffer->touch(Access::read, offset, piece, actor);
    bits |= static_cast<uint32_t>(from.buffer->get(offset, piece) << (8 * at));
    if (const Undefined part = from.buffer->undefined_at(offset, piece, actor))
      undefined = {undefined.bits | part.bits << (8 * at), part.taint};
  }
}

bool AsyncCopies::Word::is_overtaken(const Actor& actor) {
  if (!to.buffer->is_unwritten(to.offset, kWordBytes) &&
      to.buffer->get(to.offset, kWordBytes) != bits)
    return true;
  if (read_bytes <= 0 || from.buffer->spec().role == BufferRole::input) return false;
  Word again = *this;
  again.read(actor);
  if (again.undefined) undefined = again.undefined;
  return again.bits != bits;
}

}  // namespace assay::sim
