#pragma once

// The order between the host's threads. Each has a vector clock, and so has each object through
// which they meet: a lock, a semaphore, an atomic or volatile variable, or a thread that has ended.

#include "core/cudart/library/recording.h"

namespace assay::cudart {

/// What this thread has done so far comes before what any does after it has acquired the object.
/// From a host function that is only a hint. It always runs at once here, so a thread that takes
/// the same lock by chance would seem to have waited for it.
void release(uint64_t object);
void acquire(uint64_t object);
/// For a load that is still to come. The object is acquired when that first matters.
void acquire_soon(uint64_t object);

/// The program uses a means of ordering its threads that is not followed.
void note_hidden_order();

/// Keeps the access, if the simulator has asked for those to that memory.
void record(const Access& access);

/// Makes this thread one that runs a host function on the stream.
void become_callback(Handle stream);
bool is_in_callback();
/// Ends this thread's part, and gives its last clock.
Clock leave();

// With the connection locked.

/// Ends every thread's epoch.
HostThreads describe_threads();
void set_own_clock(Clock clock);

}  // namespace assay::cudart
