// Host functions on streams. One often tells the host that its stream has got so far, by a flag or
// a semaphore. That cannot be seen from here, so what only such a signal would order is undecided.

#include <algorithm>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

std::vector<sim::Extent> find_changes(std::span<const std::byte> before,
                                      std::span<const std::byte> after) {
  std::vector<sim::Extent> changes;
  for (int64_t at = 0; at < std::ssize(before); ++at) {
    if (before[at] == after[at]) continue;
    if (changes.empty() || changes.back().end != at) changes.push_back({at, at});
    ++changes.back().end;
  }
  return changes;
}

}  // namespace

std::vector<std::byte> Runtime::contents_of(const Region& region) {
  std::vector<std::byte> bytes(region.bytes);
  host_->read(region.address, bytes);
  return bytes;
}

Handle Runtime::handle(const BeginCallback& request) {
  require_stream(request.stream);
  Callback callback{enqueue(request.stream, {.description = "the host function launched" + place_}),
                    order_.ahead_of(request.stream)};
  for (const auto& [id, region] : on_host_) {
    const sim::ShadowBuffer* buffer = end_at(region.address).buffer;
    if (buffer == nullptr || buffer->id() != id || buffer->is_freed()) continue;
    // Its writes show as changes, unless another thread could have made those.
    if (request.is_alone) callback.memory_before[id] = contents_of(region);
    // Its reads do not show, so it is taken to read what its stream has brought for it.
    std::vector<sim::Accesses> reads;
    for (const WorkLog::Entry* entry : log_.pending(id, {})) {
      if (is_write(entry->accesses.access) && order_.is_before(entry->work->turn, callback.clock))
        reads.push_back({sim::Access::read, entry->accesses.extents});
    }
    for (sim::Accesses& own : reads) log(callback.work, *buffer, std::move(own));
  }
  return callbacks_.emplace(new_handle(), std::move(callback)).first->first;
}

Nothing Runtime::handle(const EndCallback& request) {
  Callback& ended = callbacks_.at(request.callback);
  for (const auto& [id, before] : std::exchange(ended.memory_before, {})) {
    const Region& region = on_host_.at(id);
    std::vector<sim::Extent> changes = find_changes(before, contents_of(region));
    if (changes.empty()) continue;
    note(ended.work, ended.clock, *end_at(region.address).buffer,
         {sim::Access::write, std::move(changes)});
  }
  ended.is_running = false;
  may_watch_ = true;
  return {};
}

void Runtime::follow_callback(const Question& question) {
  const auto found = callbacks_.find(question.callback);
  if (found == callbacks_.end()) return;
  const bool is_call = !question.function.empty();
  if (question.is_in_callback && is_call) {
    refuse(Status::not_permitted,
           {FindingKind::invalid_launch, "{} is called from a host function, which CUDA forbids",
            call()});
  }
  // All threads but that of the host function itself count as one host.
  if (!found->second.is_running || is_call) wait_on_host(Clock(found->second.clock));
}

Clock Runtime::ahead_of_running_callbacks() const {
  Clock clock;
  for (const auto& [handle, callback] : callbacks_) {
    if (callback.is_running) order_.join(clock, callback.clock);
  }
  return clock;
}

const Work* Runtime::callback_after(const Work& work) const {
  for (const auto& [handle, callback] : callbacks_) {
    if (order_.is_before(work.turn, callback.clock)) return callback.work.get();
  }
  return nullptr;
}

}  // namespace assay::cudart
