// Host functions, which are threads that a stream starts and joins. What one writes through a
// library is not recorded, so pinned and managed memory is also compared before and after it.

#include <cstring>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

std::vector<sim::Extent> find_changes(std::span<const std::byte> before,
                                      std::span<const std::byte> after) {
  constexpr int64_t kPiece = 4096;
  std::vector<sim::Extent> changes;
  for (int64_t begin = 0; begin < std::ssize(before); begin += kPiece) {
    const int64_t end = std::min(begin + kPiece, std::ssize(before));
    if (std::memcmp(&before[begin], &after[begin], end - begin) == 0) continue;
    for (int64_t at = begin; at < end; ++at) {
      if (before[at] == after[at]) continue;
      if (changes.empty() || changes.back().end != at) changes.push_back({at, at});
      ++changes.back().end;
    }
  }
  return changes;
}

}  // namespace

Runtime::Callback& Runtime::running_callback() {
  if (!callback_) throw Refusal(Status::illegal_state);
  return *callback_;
}

std::vector<std::byte> Runtime::contents_of(size_t buffer) {
  const Region& region = on_host_.at(buffer);
  std::vector<std::byte> bytes(region.bytes);
  host_->read(region.address, bytes);
  return bytes;
}

Handle Runtime::handle(const BeginCallback& request) {
  require_stream(request.stream);
  Work work = *enqueue(request.stream, {.description = "the host function launched" + place_});
  // A change is surely its own if the only other thread is the one that has launched it.
  const bool is_known = is_instrumented_ && order_.count_threads() <= 2;
  work.doer = is_known ? Work::host_function : Work::opaque_host_function;
  work.verb = is_known ? "" : "may write";
  callback_ = {std::move(work), order_.ahead_of(request.stream)};
  order_.wait_on_host(callback_->start);
  if (is_instrumented_) {
    for (const auto& [id, buffer] : live_on_host_) callback_->memory_before[id] = contents_of(id);
  }
  return request.stream;
}

Nothing Runtime::handle(const FinishCallback& /*request*/) {
  Callback& callback = running_callback();
  for (const auto& [id, buffer] : live_on_host_) {
    callback.changes[id] = is_instrumented_
                               ? find_changes(callback.memory_before[id], contents_of(id))
                               : std::vector<sim::Extent>{{0, buffer->size()}};
  }
  return {};
}

Nothing Runtime::handle(const EndCallback& request) {
  Callback callback = std::move(running_callback());
  callback_.reset();
  const Clock after = order_.wait(callback.work.turn.stream, request.clock);
  order_.note_issued(after);
  const auto work = std::make_shared<const Work>(callback.work);
  for (auto& [id, changes] : callback.changes) {
    const auto is_recorded = [&](const sim::Extent& change) {
      return !log_.find_conflicts(id, *work, {sim::Access::read, {change}}, callback.start).empty();
    };
    if (is_instrumented_) std::erase_if(changes, is_recorded);
    if (!changes.empty())
      note(work, after, *live_on_host_.at(id), {sim::Access::write, std::move(changes)});
  }
  return {};
}

}  // namespace assay::cudart
