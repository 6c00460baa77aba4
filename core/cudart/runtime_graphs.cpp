// Graphs that are captured from streams. A graph is the list of the requests that were captured,
// and a launch of it carries those out again, on streams and events of its own.

#include <algorithm>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

/// Null for a request that names no stream.
Handle* stream_in(Request& request) {
  return std::visit(
      [](auto& own) -> Handle* {
        if constexpr (requires { own.stream; }) return own.stream != 0 ? &own.stream : nullptr;
        return nullptr;
      },
      request);
}

Handle* event_in(Request& request) {
  if (auto* record = std::get_if<RecordEvent>(&request)) return &record->event;
  auto* wait = std::get_if<WaitForEvent>(&request);
  return wait ? &wait->event : nullptr;
}

}  // namespace

bool Runtime::capture(Request& request) {
  const auto fail = [&](Status status, std::string_view what) {
    refuse(status,
           {FindingKind::invalid_launch, "{} {} while a graph is being captured", call(), what});
  };
  if (const auto* wait = std::get_if<Synchronize>(&request);
      wait && (wait->handle == Synchronize::kWholeDevice || captures_.contains(wait->handle)))
    fail(Status::capture_unsupported, "waits");
  const Handle* stream = stream_in(request);
  const auto* allocation = std::get_if<Allocate>(&request);
  const auto is_global = [&](const auto& capture) { return graphs_.at(capture.second).is_global; };
  if (allocation != nullptr && stream == nullptr && std::ranges::any_of(captures_, is_global))
    fail(Status::capture_unsupported, "allocates");
  if (stream == nullptr || std::holds_alternative<Capture>(request)) return false;
  if (*stream == kLegacyStream) {
    for (const auto& [own, graph] : captures_) {
      if (order_.has(own) && order_.is_blocking(own))
        fail(Status::capture_implicit, "uses the default stream");
    }
  }
  // To wait for an event of a capture draws a stream into it.
  if (const auto* wait = std::get_if<WaitForEvent>(&request); wait && order_.has(*stream)) {
    const Handle graph = event_of(wait->event).graph;
    if (graph != 0 && captures_.contains(graphs_.at(graph).origin)) captures_[*stream] = graph;
  }
  const auto found = captures_.find(*stream);
  if (found == captures_.end()) return false;

  if (const auto* record = std::get_if<RecordEvent>(&request))
    event_of(record->event).graph = found->second;
  if (const auto* launch = std::get_if<LaunchKernel>(&request);
      launch && kernels_.contains(launch->kernel))
    check_launch(kernels_.at(launch->kernel), *launch);
  if (std::holds_alternative<Allocate>(request) || std::holds_alternative<Free>(request) ||
      std::holds_alternative<BeginCallback>(request))
    handle(Lack{function_ + " in a graph"});
  graphs_.at(found->second).nodes.push_back({function_, place_, request});
  return true;
}

Handle Runtime::handle(const Capture& request) {
  require_stream(request.stream);
  const auto found = captures_.find(request.stream);
  const Handle graph = found == captures_.end() ? 0 : found->second;
  if (request.step == Capture::ask) return graph;
  if (request.step == Capture::begin) {
    if (request.stream == kLegacyStream) throw Refusal(Status::capture_unsupported);
    if (graph != 0) throw Refusal(Status::illegal_state);
    return captures_[request.stream] =
               graphs_.emplace(new_handle(), Graph{request.stream, request.is_global}).first->first;
  }
  if (graph == 0 || graphs_.at(graph).origin != request.stream)
    throw Refusal(Status::illegal_state);
  std::erase_if(captures_, [&](const auto& capture) { return capture.second == graph; });
  if (!is_joined(graphs_.at(graph))) {
    refuse(
        Status::capture_unjoined,
        {FindingKind::invalid_launch,
         "{} fails: a stream that was drawn into the capture has not been joined again", call()});
  }
  return graph;
}

bool Runtime::is_joined(Graph& graph) {
  StreamOrder order;
  order.create(graph.origin, false, "");
  std::map<Handle, Clock> events;
  std::vector<Turn> turns;
  for (Graph::Node& node : graph.nodes) {
    const Handle stream = *stream_in(node.request);
    if (!order.has(stream)) order.create(stream, false, "");
    if (const auto* record = std::get_if<RecordEvent>(&node.request)) {
      events[record->event] = order.wait(stream);
    } else if (const auto* wait = std::get_if<WaitForEvent>(&node.request)) {
      order.wait(stream, events[wait->event]);
    } else {
      turns.push_back(order.enqueue(stream));
    }
  }
  const Clock end = order.ahead_of(graph.origin);
  return std::ranges::all_of(turns, [&](Turn turn) { return order.is_before(turn, end); });
}

Nothing Runtime::handle(const LaunchGraph& request) {
  require_stream(request.stream);
  if (!graphs_.contains(request.graph)) throw Refusal(Status::invalid_value);
  const Graph graph = graphs_.at(request.graph);
  std::map<Handle, Handle> streams{{graph.origin, request.stream}};
  std::map<Handle, Handle> events;
  for (auto [function, place, node] : graph.nodes) {
    Handle& stream = *stream_in(node);
    if (!streams.contains(stream))
      order_.create(streams[stream] = new_handle(), false, "a branch of a graph");
    stream = streams.at(stream);
    if (Handle* event = event_in(node)) {
      if (!events.contains(*event)) events[*event] = handle(CreateEvent{false});
      *event = events.at(*event);
    }
    function_ = function;
    place_ = place;
    carry_out(node);
  }
  for (const auto& [captured, own] : events) events_.erase(own);
  for (const auto& [captured, own] : streams) {
    if (own != request.stream) order_.destroy(own);
  }
  return {};
}

}  // namespace assay::cudart
