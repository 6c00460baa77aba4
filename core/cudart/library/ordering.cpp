// The calls that order a stream with another, or with the host.

#include "core/cudart/library/callbacks.h"
#include "core/cudart/library/default_stream.h"

namespace assay::cudart {
namespace {

Status find_entry_point(const char* name, void** function, uint64_t flags, int* result) {
  constexpr uint64_t kAsksForLegacy = 1;
  constexpr uint64_t kAsksForPerThread = 2;
  if (result != nullptr) *result = 0;
  return give(function, find_driver_function(name, flags == kAsksForPerThread ||
                                                       (kIsPerThread && flags != kAsksForLegacy)));
}

}  // namespace

ASSAY_EXPORT Status WITH_STREAM(cudaStreamSynchronize)(Handle stream) {
  return ask(__func__, Synchronize{stream_of(stream)});
}
ASSAY_EXPORT Status WITH_STREAM(cuStreamSynchronize)(Handle stream) {
  return ask(__func__, Synchronize{stream_of(stream)});
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamQuery)(Handle stream) {
  return ask(__func__, Synchronize{stream_of(stream), true});
}

ASSAY_EXPORT Status WITH_STREAM(cudaEventRecord)(Handle event, Handle stream) {
  return ask(__func__, RecordEvent{event, stream_of(stream)});
}
ASSAY_EXPORT Status WITH_STREAM(cudaEventRecordWithFlags)(Handle event, Handle stream,
                                                          unsigned flags) {
  if (flags != 0) lack("external events");
  return ask(__func__, RecordEvent{event, stream_of(stream)});
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamWaitEvent)(Handle stream, Handle event, unsigned flags) {
  if (flags != 0) lack("external events");
  return ask(__func__, WaitForEvent{event, stream_of(stream)});
}

ASSAY_EXPORT Status WITH_STREAM(cudaLaunchHostFunc)(Handle stream, void (*function)(void*),
                                                    void* data) {
  return call_in_turn(__func__, stream_of(stream), [=] { function(data); });
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamAddCallback)(Handle stream,
                                                       void (*function)(Handle, Status, void*),
                                                       void* data) {
  return call_in_turn(__func__, stream_of(stream),
                      [=] { function(stream, Status::success, data); });
}

ASSAY_EXPORT Status WITH_STREAM(cudaStreamGetFlags)(Handle stream, unsigned* flags) {
  return give(flags, settings_of(stream).flags);
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamGetPriority)(Handle stream, int* priority) {
  return give(priority, settings_of(stream).priority);
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamGetId)(Handle stream, uint64_t* id) {
  return give(id, stream_of(stream));
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamGetDevice)(Handle /*stream*/, int* device) {
  return give(device, 0);
}
/// A stream's attributes are preferences, which change no result.
ASSAY_EXPORT Status WITH_STREAM(cudaStreamSetAttribute)() { return Status::success; }

ASSAY_EXPORT Status WITH_STREAM(cudaStreamBeginCapture)(Handle stream, int mode) {
  return ask(__func__, Capture{Capture::begin, stream_of(stream), mode == 0});
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamEndCapture)(Handle stream, Handle* graph) {
  if (graph != nullptr) *graph = 0;
  return ask(__func__, Capture{Capture::end, stream_of(stream)}, graph);
}
ASSAY_EXPORT Status WITH_STREAM(cudaStreamIsCapturing)(Handle stream, int* is_capturing) {
  Handle graph = 0;
  const Status status = ask(__func__, Capture{Capture::ask, stream_of(stream)}, &graph);
  return status == Status::success ? give(is_capturing, graph != 0 ? 1 : 0) : status;
}
ASSAY_EXPORT Status WITH_STREAM(cudaGraphUpload)() { return Status::success; }

ASSAY_EXPORT Status WITH_STREAM(cudaGetDriverEntryPoint)(const char* name, void** function,
                                                         uint64_t flags, int* result) {
  return find_entry_point(name, function, flags, result);
}
ASSAY_EXPORT Status WITH_STREAM(cudaGetDriverEntryPointByVersion)(const char* name, void** function,
                                                                  unsigned /*version*/,
                                                                  uint64_t flags, int* result) {
  return find_entry_point(name, function, flags, result);
}

}  // namespace assay::cudart
