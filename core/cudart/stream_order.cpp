#include "core/cudart/stream_order.h"

#include <algorithm>

namespace assay::cudart {

void StreamOrder::create(Handle stream, bool is_blocking, std::string name) {
  streams_[stream] = {std::move(name), is_blocking};
}

void StreamOrder::join(Clock& clock, const Clock& other) const {
  for (const auto& [stream, number] : other) clock[stream] = std::max(clock[stream], number);
  std::erase_if(clock,
                [&](const auto& entry) { return is_before_host({entry.first, entry.second}); });
}

Clock StreamOrder::ahead_of(Handle stream) const {
  const Stream& own = streams_.at(stream);
  Clock clock = own.clock;
  if (stream == kLegacyStream) join(clock, blocking_);
  if (own.is_blocking) join(clock, streams_.at(kLegacyStream).clock);
  return clock;
}

Clock StreamOrder::ahead_of_early_start(Handle stream) const {
  const Stream& own = streams_.at(stream);
  const Clock clock = ahead_of(stream);
  // Work of another stream that has come between waits for the whole of that kernel.
  const auto is_newer = [&](const auto& entry) {
    return !is_before({entry.first, entry.second}, own.clock);
  };
  return own.before_kernel && std::ranges::none_of(clock, is_newer) ? *own.before_kernel : clock;
}

Turn StreamOrder::enqueue(Handle stream, bool triggers_dependents) {
  const Clock before = wait(stream);
  wait(stream, {{stream, ++issued_}});
  if (triggers_dependents) streams_.at(stream).before_kernel = before;
  return {stream, issued_};
}

Clock StreamOrder::wait(Handle stream, const Clock& clock) {
  Stream& own = streams_.at(stream);
  own.clock = ahead_of(stream);
  own.before_kernel.reset();
  join(own.clock, clock);
  if (own.is_blocking) join(blocking_, own.clock);
  return own.clock;
}

void StreamOrder::wait_on_host(const Clock& clock) {
  for (const auto& [stream, number] : clock) host_[stream] = std::max(host_[stream], number);
}

void StreamOrder::wait_for_all_on_host() {
  host_floor_ = issued_;
  host_.clear();
}

bool StreamOrder::is_before(Turn turn, const Clock& clock) const {
  const auto covers = [&](const Clock& one) {
    const auto found = one.find(turn.stream);
    return found != one.end() && found->second >= turn.number;
  };
  return turn.number <= host_floor_ || covers(host_) || covers(clock);
}

int64_t StreamOrder::latest_pending(const Clock& clock) const {
  int64_t latest = 0;
  for (const auto& [stream, number] : clock) {
    if (!is_before_host({stream, number})) latest = std::max(latest, number);
  }
  return latest;
}

}  // namespace assay::cudart
