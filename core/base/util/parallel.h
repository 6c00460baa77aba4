#pragma once

#include <cstdint>
#include <functional>

namespace assay {

/// Calls body(begin, end) on ranges that tile [0, count), on the shared thread pool. Ranges are not
/// split below about `grain`. Calls may nest; a waiting thread never picks up unrelated work, so
/// it is safe to hold a lock across one.
void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t, int64_t)>& body);

/// The same with one range for each thread, which gets the same one every time. That starts faster,
/// and each thread finds its part of the data in its own cache.
void parallel_shares(int64_t count, const std::function<void(int64_t, int64_t)>& body);

/// Runs `work` with a pool of `threads` threads; 0 means one for each core.
void with_threads(int threads, const std::function<void()>& work);

/// Runs `work` with its parallel_ranges all on this thread: for a small job among many.
void on_this_thread(const std::function<void()>& work);

/// The cores that this process may use.
int core_count();

/// The size of the pool that the calling thread is in.
int thread_count();

/// The threads that a parallel call from here would get.
int available_threads();

}  // namespace assay
