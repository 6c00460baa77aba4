#include "core/base/util/parallel.h"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <future>
#include <utility>
#include <vector>

namespace assay {

namespace {

thread_local bool stays_on_thread = false;

#ifdef ASSAY_PLAIN_THREADS
/// For ThreadSanitizer, which cannot see how a oneTBB that was built without it orders its tasks.
void spread(int64_t count, int64_t /*grain*/, const std::function<void(int64_t, int64_t)>& body,
            const auto& /*partitioner*/) {
  const int64_t shares = std::min<int64_t>(count, thread_count());
  std::vector<std::future<void>> running;
  for (int64_t i = 0; i < shares; ++i)
    running.push_back(std::async(std::launch::async, std::cref(body), count * i / shares,
                                 count * (i + 1) / shares));
  for (std::future<void>& share : running) share.get();
}
#else
void spread(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body,
            const auto& partitioner) {
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(
        tbb::blocked_range<int64_t>(0, count, grain),
        [&](const auto& range) { body(range.begin(), range.end()); }, partitioner);
  });
}
#endif

}  // namespace

void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t, int64_t)>& body) {
  if (count <= grain || stays_on_thread) {
    if (count > 0) body(0, count);
    return;
  }
  spread(count, grain, body, tbb::auto_partitioner());
}

void parallel_shares(int64_t count, const std::function<void(int64_t, int64_t)>& body) {
  if (count <= 1 || available_threads() == 1) {
    if (count > 0) body(0, count);
    return;
  }
  spread(count, 1, body, tbb::static_partitioner());
}

void with_threads(int threads, const std::function<void()>& work) {
  if (threads == 0) {
    work();
    return;
  }
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  tbb::task_arena(threads).execute(work);
}

void on_this_thread(const std::function<void()>& work) {
  struct Restore {
    bool before = std::exchange(stays_on_thread, true);
    ~Restore() { stays_on_thread = before; }
  };
  const Restore restore;
  work();
}

int core_count() { return tbb::info::default_concurrency(); }

int thread_count() { return tbb::this_task_arena::max_concurrency(); }

int available_threads() { return stays_on_thread ? 1 : thread_count(); }

}  // namespace assay
