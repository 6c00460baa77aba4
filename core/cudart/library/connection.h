#pragma once

// The stand-in's line to the simulator. Any thread may use it, and calls take turns.

#include <mutex>

#include "core/cudart/protocol.h"

/// Marks a function of NVIDIA's interface. All else in the library is hidden.
#define ASSAY_EXPORT extern "C" [[gnu::visibility("default")]]

namespace assay::cudart {

/// A call of NVIDIA's interface holds this. What it guards is never destroyed, since a program's
/// own static destructors may still call CUDA.
std::unique_lock<std::recursive_mutex> lock_state();
/// It guards the socket, and what is known of the host's memory and threads. It is taken second.
std::unique_lock<std::recursive_mutex> lock_connection();

/// Whether this is the process that assay has started.
bool is_served();

/// The name of the shared library that holds the address. It is empty for the program itself.
std::string library_of(const void* address);
/// The calls that led here. If one of them is at `interrupted`, a signal has stopped it there.
std::vector<CodeAddress> find_callers(const void* interrupted = nullptr);

Answer exchange(Question question);
/// For a program that is dying. It does not wait for an answer.
void send_last_words(Question question);
/// Whether this thread is moving bytes for the simulator.
bool is_transferring();

/// Keeps an error of the runtime's for cudaGetLastError, and gives it back.
Status remembered(Status status);
Status& last_error();

/// `function` is the one that the program has called.
template <class Request>
Status ask(const char* function, Request request, typename Request::Reply* reply = nullptr,
           std::vector<CodeAddress> callers = find_callers()) {
  const auto lock = lock_state();
  Answer answer = exchange({function, std::move(callers), std::move(request)});
  if (auto* own = std::get_if<typename Request::Reply>(&answer.reply); own && reply)
    *reply = std::move(*own);
  return std::string_view(function).find("cuda") != std::string_view::npos
             ? remembered(answer.status)
             : answer.status;
}

const sim::Architecture& gpu();

/// Ends the program with no verdict.
[[noreturn]] void lack(const std::string& what);

inline uint64_t word_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void* pointer_of(uint64_t word) { return reinterpret_cast<void*>(word); }

/// For a function that gives its result through a pointer, which may be null by mistake.
template <class Value, class Given>
Status give(Value* place, const Given& value) {
  if (place == nullptr) return remembered(Status::invalid_value);
  *place = value;
  return Status::success;
}

}  // namespace assay::cudart
