#include "core/cudart/stream_order.h"

#include <algorithm>

namespace assay::cudart {

void StreamOrder::create(Handle stream, bool is_blocking, std::string name) {
  streams_[stream] = {std::move(name), is_blocking};
}

void StreamOrder::join(Clock& clock, const Clock& other) const {
  advance(clock, other);
  std::erase_if(clock, [&](const auto& entry) {
    return (entry.first & kIssuedBit) != 0 || is_before_all_threads({entry.first, entry.second});
  });
}

Clock StreamOrder::ahead_on_device(Handle stream) const {
  const Stream& own = streams_.at(stream);
  Clock clock = own.clock;
  if (stream == kLegacyStream) join(clock, blocking_);
  if (own.is_blocking) join(clock, streams_.at(kLegacyStream).clock);
  return clock;
}

Clock StreamOrder::ahead_of(Handle stream) const {
  Clock clock = ahead_on_device(stream);
  join(clock, host());
  return clock;
}

Clock StreamOrder::ahead_of_early_start(Handle stream) const {
  const Stream& own = streams_.at(stream);
  Clock clock = ahead_on_device(stream);
  // Work of another stream that has come between waits for the whole of that kernel.
  const auto is_newer = [&](const auto& entry) {
    return !is_before({entry.first, entry.second}, own.clock);
  };
  if (own.before_kernel && std::ranges::none_of(clock, is_newer)) clock = *own.before_kernel;
  join(clock, host());
  return clock;
}

Turn StreamOrder::enqueue(Handle stream, bool triggers_dependents) {
  const Clock before = wait(stream);
  // Threads that share a stream take their turns as they would at a lock.
  note_issued(wait(stream, {{stream, ++issued_}}));
  if (triggers_dependents) streams_.at(stream).before_kernel = before;
  return {stream, issued_};
}

Clock StreamOrder::wait(Handle stream, const Clock& clock) {
  Stream& own = streams_.at(stream);
  own.clock = ahead_of(stream);
  own.before_kernel.reset();
  join(own.clock, clock);
  if (own.is_blocking) join(blocking_, own.clock);
  join(all_work_, own.clock);
  return own.clock;
}

Turn StreamOrder::mark(Handle stream) {
  note_issued({{stream, ++issued_}});
  return {stream | kIssuedBit, issued_};
}

void StreamOrder::note_issued(const Clock& clock) {
  for (const auto& [own, number] : clock) {
    if ((own & kHintBit) == 0 && !is_before({own, number}, host()))
      advance(threads_.front(), {{own | kIssuedBit, number}});
  }
}

Clock StreamOrder::surely_issued(const Clock& clock, int64_t last) {
  Clock sure;
  for (const auto& [own, number] : clock) {
    int64_t known = std::max(
        {latest(own, host()), latest(own | kHintBit, host()), latest(own | kIssuedBit, host())});
    // The epochs of threads are numbered apart from the turns of streams.
    if ((own & kThreadBit) == 0 || last == 0) known = std::min(known, last);
    sure[own] = (own & kHintBit) != 0 ? number : std::min(number, known);
    if (sure[own] < number) join(missed_, {{own, number}});
  }
  return sure;
}

void StreamOrder::set_threads(std::vector<Clock> clocks) {
  if (clocks.empty()) return;
  threads_ = std::move(clocks);
  raise_floor();
}

void StreamOrder::wait_on_host(const Clock& clock) {
  advance(threads_.front(), clock);
  raise_floor();
}

void StreamOrder::raise_floor() {
  for (auto [own, number] : host()) {
    for (const Clock& thread : threads_) {
      const auto found = thread.find(own);
      number = std::min(number, found == thread.end() ? 0 : found->second);
    }
    floor_[own] = std::max(floor_[own], number);
  }
  std::erase_if(threads_.front(), [&](const auto& entry) {
    return is_before_all_threads({entry.first, entry.second});
  });
  join(ever_known_, known_to_any_thread());
}

Clock StreamOrder::known_to_any_thread() const {
  Clock clock;
  for (const Clock& thread : threads_) advance(clock, thread);
  return clock;
}

int64_t StreamOrder::latest(Handle own, const Clock& clock) const {
  const auto number_in = [&](const Clock& one) {
    const auto found = one.find(own);
    return found == one.end() ? 0 : found->second;
  };
  return std::max(number_in(floor_), number_in(clock));
}

int64_t StreamOrder::latest_pending(const Clock& clock, const Clock& known) const {
  int64_t pending = 0;
  for (const auto& [stream, number] : clock) {
    if ((stream & (kThreadBit | kHintBit)) == 0 && !may_be_before({stream, number}, known))
      pending = std::max(pending, number);
  }
  return pending;
}

}  // namespace assay::cudart
