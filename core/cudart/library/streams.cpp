// The calls that make and destroy streams, events and graphs, or that wait for an event or for all.

#include "core/cudart/library/streams.h"

#include <map>

namespace assay::cudart {
namespace {

constexpr Handle kPerThreadStream = 2;
constexpr unsigned kNonBlocking = 1;
constexpr unsigned kDisableTiming = 2;

std::map<Handle, StreamSettings>& all_settings() {
  static auto* const own = new std::map<Handle, StreamSettings>;
  return *own;
}

Status create_stream(const char* function, Handle* stream, StreamSettings settings) {
  if (stream == nullptr || settings.flags > kNonBlocking) return remembered(Status::invalid_value);
  const auto lock = lock_state();
  const Status status = ask(function, CreateStream{settings.flags != kNonBlocking}, stream);
  all_settings()[*stream] = settings;
  return status;
}

Status create_event(const char* function, Handle* event, unsigned flags) {
  if (event == nullptr) return remembered(Status::invalid_value);
  return ask(function, CreateEvent{(flags & kDisableTiming) == 0}, event);
}

Status wait_for_event(const char* function, Handle event, bool is_query) {
  return event == 0 ? remembered(Status::invalid_handle)
                    : ask(function, Synchronize{event, is_query});
}

}  // namespace

StreamSettings settings_of(Handle stream) {
  const auto lock = lock_state();
  return all_settings()[stream];
}

Handle resolve_stream(Handle given, bool is_per_thread) {
  if (given == 0) given = is_per_thread ? kPerThreadStream : kLegacyStream;
  if (given != kPerThreadStream) return given;
  thread_local Handle own = 0;
  if (own == 0) ask("", CreateStream{true, true}, &own);
  return own;
}

ASSAY_EXPORT Status cudaStreamCreate(Handle* stream) { return create_stream(__func__, stream, {}); }
ASSAY_EXPORT Status cudaStreamCreateWithFlags(Handle* stream, unsigned flags) {
  return create_stream(__func__, stream, {flags});
}
ASSAY_EXPORT Status cudaStreamCreateWithPriority(Handle* stream, unsigned flags, int priority) {
  return create_stream(__func__, stream, {flags, priority});
}
ASSAY_EXPORT Status cudaStreamDestroy(Handle stream) { return ask(__func__, Destroy{stream}); }
ASSAY_EXPORT Status cudaDeviceSynchronize() {
  return ask(__func__, Synchronize{Synchronize::kWholeDevice});
}

ASSAY_EXPORT Status cudaEventCreate(Handle* event) { return create_event(__func__, event, 0); }
ASSAY_EXPORT Status cudaEventCreateWithFlags(Handle* event, unsigned flags) {
  return create_event(__func__, event, flags);
}
ASSAY_EXPORT Status cudaEventDestroy(Handle event) { return ask(__func__, Destroy{event}); }
ASSAY_EXPORT Status cudaEventSynchronize(Handle event) {
  return wait_for_event(__func__, event, false);
}
ASSAY_EXPORT Status cudaEventQuery(Handle event) { return wait_for_event(__func__, event, true); }
ASSAY_EXPORT Status cudaEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  if (milliseconds == nullptr) return remembered(Status::invalid_value);
  return ask(__func__, MeasureTime{start, end}, milliseconds);
}
ASSAY_EXPORT Status cudaEventElapsedTime_v2(float* milliseconds, Handle start, Handle end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

// No call here changes a graph, so one can be its own executable form.
ASSAY_EXPORT Status cudaGraphInstantiate(Handle* executable, Handle graph) {
  return give(graph != 0 ? executable : nullptr, graph);
}
ASSAY_EXPORT Status cudaGraphInstantiateWithFlags(Handle* executable, Handle graph) {
  return cudaGraphInstantiate(executable, graph);
}
ASSAY_EXPORT Status cudaGraphDestroy() { return Status::success; }
ASSAY_EXPORT Status cudaGraphExecDestroy() { return Status::success; }

ASSAY_EXPORT Status cuStreamCreate(Handle* stream, unsigned flags) {
  return create_stream(__func__, stream, {flags});
}
ASSAY_EXPORT Status cuStreamDestroy_v2(Handle stream) { return ask(__func__, Destroy{stream}); }
ASSAY_EXPORT Status cuCtxSynchronize() {
  return ask(__func__, Synchronize{Synchronize::kWholeDevice});
}

}  // namespace assay::cudart
