// Streams and events.

#include <ranges>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

/// What the simulated time is worth. It only has to pass.
constexpr double kMillisecondsPerStep = 1e-6;

}  // namespace

void Runtime::require_stream(Handle stream) {
  if (order_.has(stream)) return;
  refuse(Status::invalid_handle,
         {FindingKind::invalid_launch, "{} is given a stream that was destroyed, or never made",
          call()});
}

Runtime::Event& Runtime::event_of(Handle event) {
  if (const auto found = events_.find(event); found != events_.end()) return found->second;
  refuse(Status::invalid_handle,
         {FindingKind::invalid_launch,
          "{} is given a stream or an event that was destroyed, or never made", call()});
}

Clock Runtime::clock_of(Handle event) {
  const Event& own = event_of(event);
  for (const Turn& recording : std::views::reverse(own.recordings)) {
    if (order_.may_be_before(recording, order_.host()))
      return order_.surely_issued(own.clock, recording.number);
  }
  return order_.surely_issued(own.clock, 0);
}

std::shared_ptr<const Work> Runtime::enqueue(Handle stream, Work work, bool triggers_dependents) {
  work.turn = order_.enqueue(stream, triggers_dependents);
  work.description += " on " + order_.name_of(stream);
  return std::make_shared<const Work>(std::move(work));
}

void Runtime::note_caller(sim::ShadowBuffer& buffer, sim::Access access, bool is_after_call) {
  if (buffer.size() == 0) return;
  const Clock after = order_.ahead_of(kLegacyStream);
  const auto work = enqueue(
      kLegacyStream,
      {.description = is_after_call ? "the caller's next work" : "the caller's earlier work",
       .verb = is_write(access) && is_after_call ? "uses" : "",
       .remark = "a launcher's other streams must first wait for the caller's, and be joined to it "
                 "at the end"});
  note(work, after, buffer, {access, {{0, buffer.size()}}});
}

void Runtime::note_work(Handle stream, std::string description,
                        std::vector<std::pair<sim::ShadowBuffer*, sim::Accesses>> all) {
  const Clock after = order_.ahead_of(stream);
  const auto work = enqueue(stream, {.description = std::move(description)});
  for (auto& [buffer, accesses] : all) note(work, after, *buffer, std::move(accesses));
}

void Runtime::wait_on_host(const Clock& clock) {
  order_.wait_on_host(order_.surely_issued(clock));
  log_.prune();
  has_waited_ = true;
}

void Runtime::synchronize() { wait_on_host(order_.all_work()); }

Handle Runtime::handle(const CreateStream& request) {
  const Handle stream = new_handle();
  order_.create(stream, request.is_blocking,
                request.is_per_thread
                    ? "a thread's default stream"
                    : fmt::format("{}stream {}", request.is_blocking ? "" : "non-blocking ",
                                  ++streams_created_));
  return stream;
}

Handle Runtime::handle(const CreateEvent& request) {
  return events_.emplace(new_handle(), Event{request.has_timing}).first->first;
}

Nothing Runtime::handle(const Destroy& request) {
  if (events_.erase(request.handle) > 0) return {};
  if (request.handle == kLegacyStream || !order_.has(request.handle))
    throw Refusal(Status::invalid_handle);
  order_.destroy(request.handle);
  return {};
}

Nothing Runtime::handle(const RecordEvent& request) {
  require_stream(request.stream);
  Event& event = event_of(request.event);
  std::vector<Turn> recordings = std::move(event.recordings);
  if (!recordings.empty() && order_.is_before_all_threads(recordings.back()))
    recordings = {recordings.back()};
  recordings.push_back(order_.mark(request.stream));
  event = {event.has_timing, order_.wait(request.stream), std::move(recordings),
           static_cast<double>(machine_.steps) * kMillisecondsPerStep};
  return {};
}

Nothing Runtime::handle(const WaitForEvent& request) {
  require_stream(request.stream);
  order_.wait(request.stream, clock_of(request.event));
  return {};
}

Nothing Runtime::handle(const Synchronize& request) {
  if (request.handle == Synchronize::kWholeDevice) {
    synchronize();
    return {};
  }
  const Clock clock = order_.has(request.handle)
                          ? order_.surely_issued(order_.ahead_of(request.handle))
                          : clock_of(request.handle);
  // The work is unfinished until the same code asks again, as a loop that waits for it does.
  const int64_t pending =
      order_.latest_pending(clock, may_hide_order() ? order_.ever_known() : order_.host());
  std::vector<uint64_t> code;
  for (const CodeAddress& caller : callers_) code.push_back(caller.offset);
  if (request.is_query && pending != 0 && queried_.emplace(pending, std::move(code)).second)
    throw Refusal(Status::not_ready);
  wait_on_host(clock);
  return {};
}

float Runtime::handle(const MeasureTime& request) {
  const Event& start = event_of(request.start);
  const Event& end = event_of(request.end);
  if (!start.has_timing || !end.has_timing || !start.milliseconds || !end.milliseconds)
    throw Refusal(Status::invalid_handle);
  for (const Handle event : {request.end, request.start}) handle(Synchronize{event, true});
  return static_cast<float>(*end.milliseconds - *start.milliseconds);
}

}  // namespace assay::cudart
