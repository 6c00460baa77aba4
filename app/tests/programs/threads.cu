// Streams beside a host with several threads, and host functions. The program's argument names the
// scene to run, and a second one has the issuer joined in time. It is built with OpenMP.

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <future>
#include <map>
#include <regex>
#include <string>
#include <thread>
#include <vector>

constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void fill(int* out) { out[threadIdx.x] = 1; }

int *on_device, *pinned;
cudaStream_t one, two;
cudaEvent_t copied;
bool is_joined;

void require(bool holds) {
  if (!holds) exit(7);
}
void start_copy() {
  fill<<<1, kCount, 0, one>>>(on_device);
  cudaMemcpyAsync(pinned, on_device, kBytes, cudaMemcpyDeviceToHost, one);  // COPY
}
void upload(const int* from, cudaStream_t stream) {
  cudaMemcpyAsync(on_device, from, kBytes, cudaMemcpyHostToDevice, stream);  // UPLOAD
}
void use_results() {
  require(pinned[3] == 1);  // USE
}
void change(void* values) {
  static_cast<int*>(values)[3] = 1;  // CHANGE
}
/// Another thread gets well ahead meanwhile, though that orders nothing.
void dawdle() { usleep(100000); }

/// A worker waits for the stream and signals, and the main thread waits for the signal.
template <class Signal, class Wait>
void hand_over(Signal signal, Wait wait) {
  start_copy();
  std::thread worker([&] {
    cudaStreamSynchronize(one);
    signal();
  });
  wait();
  use_results();
  worker.join();
}

/// A host function signals, and the main thread waits for that.
template <class Signal, class Wait>
void hand_over_from_stream(Signal signal, Wait wait) {
  start_copy();
  cudaLaunchHostFunc(one, [](void* own) { (*static_cast<Signal*>(own))(); }, &signal);
  wait();
  use_results();
  cudaStreamSynchronize(one);
}

/// The host function's argument does not last.
[[gnu::noinline]] void launch_with_local() {
  int values[kCount];
  cudaLaunchHostFunc(one, change, values);  // RETURN
}

template <class HandOver>
void try_each_signal(HandOver hand_over) {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_done = false;
  hand_over(
      [&] {
        const std::lock_guard lock(mutex);
        is_done = true;
        changed.notify_one();
      },
      [&] {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return is_done; });
      });
  std::promise<void> promise;
  const std::future<void> future = promise.get_future();
  hand_over([&] { promise.set_value(); }, [&] { future.wait(); });
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  hand_over([&] { sem_post(&semaphore); }, [&] { sem_wait(&semaphore); });
  std::atomic<bool> flag = false;
  hand_over([&] { flag = true; },
            [&] {
              while (!flag) continue;
            });
  volatile bool old_flag = false;
  hand_over([&] { old_flag = true; },
            [&] {
              while (!old_flag) continue;
            });
}

/// The worker always issues its work first here, but only a join makes that sure.
template <class Issue, class Use>
void take_over(Issue issue, Use use) {
  std::thread worker(issue);
  if (is_joined) {
    worker.join();
  } else {
    dawdle();
  }
  use();
  if (!is_joined) worker.join();
}

void wait_and_use() {
  cudaStreamSynchronize(one);
  use_results();
}

void share_among_team(bool has_barrier) {
  // The first region starts the team's threads, and the second finds them waiting.
  for (int round = 0; round < 2; ++round) {
    start_copy();
#pragma omp parallel num_threads(2)
    {
#pragma omp master
      cudaStreamSynchronize(one);
      if (has_barrier) {
#pragma omp barrier
      }
      dawdle();
      use_results();
    }
  }
}

const std::map<std::string, void (*)()> scenes{
    {"worker_is_joined",
     [] {
       start_copy();
       std::thread([] { cudaStreamSynchronize(one); }).join();
       use_results();
     }},
    {"worker_is_not_joined", [] { hand_over([] {}, dawdle); }},
    {"worker_signals",
     [] { try_each_signal([](auto signal, auto wait) { hand_over(signal, wait); }); }},
    {"worker_signals_too_soon",
     [] {
       std::promise<void> promise;
       start_copy();
       std::thread worker([&] {
         promise.set_value();
         cudaStreamSynchronize(one);
       });
       dawdle();
       promise.get_future().wait();
       use_results();
       worker.join();
     }},
    {"worker_signals_relaxed",
     [] {
       std::atomic<bool> flag = false;
       hand_over([&] { flag.store(true, std::memory_order_relaxed); },
                 [&] {
                   while (!flag.load(std::memory_order_relaxed)) continue;
                 });
     }},
    {"worker_signals_by_pipe",
     [] {
       int ends[2];
       char byte = 0;
       require(pipe(ends) == 0);
       hand_over([&] { require(write(ends[1], "x", 1) == 1); },
                 [&] { require(read(ends[0], &byte, 1) == 1); });
     }},
    {"worker_copies_early",
     [] {
       start_copy();
       std::thread worker([] {
         int own[kCount];
         dawdle();
         memcpy(own, pinned, kBytes);  // MEMCPY
       });
       cudaStreamSynchronize(one);
       worker.join();
     }},
    {"worker_fills_unawaited",
     [] {
       std::thread worker(change, pinned);
       dawdle();
       upload(pinned, one);
       worker.join();
     }},
    {"worker_uses_what_is_freed",
     [] { take_over([] { change(pinned); }, [] { cudaFreeHost(pinned); }); }},
    {"worker_launches_unordered",
     [] {
       start_copy();
       std::thread worker([] {
         dawdle();
         cudaMemsetAsync(on_device, 0, kBytes, two);  // CLEAR
       });
       cudaStreamSynchronize(one);
       worker.join();
     }},
    {"issuer_copies", [] { take_over(start_copy, wait_and_use); }},
    {"issuer_calls_back",
     [] {
       fill<<<1, kCount, 0, one>>>(on_device);
       take_over([] { cudaLaunchHostFunc(one, change, pinned); }, wait_and_use);
     }},
    {"issuer_records",
     [] {
       cudaEventRecord(copied, one);
       start_copy();
       take_over([] { cudaEventRecord(copied, one); },
                 [] {
                   cudaStreamWaitEvent(two, copied);
                   upload(pinned, two);
                 });
     }},
    {"event_is_recorded_again",
     [] {
       start_copy();
       cudaEventRecord(copied, one);
       take_over([] { cudaEventRecord(copied, one); },
                 [] {
                   cudaEventSynchronize(copied);
                   use_results();
                 });
     }},
    {"issuer_needs_memory",
     [] {
       take_over(start_copy, [] {
         cudaFreeHost(pinned);  // FREE
       });
     }},
    {"team_times_its_work",
     [] {
#pragma omp parallel num_threads(3)
       for (int round = 0; round < 3; ++round) {
         int* own;
         cudaEvent_t start, end;
         float milliseconds;
         cudaMalloc(&own, kBytes);
         cudaEventCreate(&start);
         cudaEventCreate(&end);
         cudaEventRecord(start);
         fill<<<1, kCount>>>(own);
         usleep(1000);
         cudaEventRecord(end);
         cudaEventSynchronize(end);
         require(cudaEventElapsedTime(&milliseconds, start, end) == cudaSuccess);
         cudaFree(own);
       }
     }},
    {"team_shares", [] { share_among_team(true); }},
    {"team_lacks_barrier", [] { share_among_team(false); }},
    {"team_fills",
     [] {
       for (int round = 0; round < 2; ++round) {
#pragma omp parallel for num_threads(3) schedule(dynamic)
         for (int i = 0; i < kCount; ++i) pinned[i] += round;
         upload(pinned, one);
         start_copy();
         cudaStreamSynchronize(one);
       }
     }},
    {"callback_signals",
     [] { try_each_signal([](auto signal, auto wait) { hand_over_from_stream(signal, wait); }); }},
    {"callback_shares_a_lock",
     [] {
       static std::mutex log;
       const auto write_log = [] { const std::lock_guard lock(log); };
       hand_over_from_stream(write_log, write_log);
     }},
    {"callback_returns_pageable_result",
     [] {
       std::promise<std::string> promise;
       std::future<std::string> future = promise.get_future();
       auto answer = [&] { promise.set_value(std::string(kCount, 'x')); };
       start_copy();
       cudaLaunchHostFunc(
           one, [](void* own) { (*static_cast<decltype(answer)*>(own))(); }, &answer);
       require(future.get()[3] == 'x');
     }},
    {"callback_shares_library_state",
     [] {
       auto shared = std::make_shared<int>(1);
       const auto finish = [](void* data) {
         const std::unique_ptr<std::weak_ptr<int>> own(static_cast<std::weak_ptr<int>*>(data));
         if (const auto value = own->lock()) require(*value == 1);
         require(std::regex_match("a1", std::regex("a[0-9]")));
       };
       start_copy();
       cudaLaunchHostFunc(one, finish, new std::weak_ptr<int>(shared));
       shared.reset();
       require(std::regex_match("a1", std::regex("a[0-9]")));
     }},
    {"argument_is_a_local", launch_with_local},
    {"callback_is_not_awaited", [] { hand_over_from_stream([] {}, [] {}); }},
    {"callback_starts_thread",
     [] {
       static std::promise<std::thread> reader;
       start_copy();
       cudaLaunchHostFunc(one, [](void*) { reader.set_value(std::thread(use_results)); }, nullptr);
       reader.get_future().get().join();
     }},
    {"callback_feeds_own_stream",
     [] {
       fill<<<1, kCount, 0, one>>>(on_device);
       cudaLaunchHostFunc(one, change, pinned);
       upload(pinned, one);
     }},
    {"callback_feeds_other_stream",
     [] {
       std::thread idle(dawdle);
       cudaLaunchHostFunc(one, change, pinned);
       upload(pinned, two);
       idle.join();
     }},
    {"callback_writes_through_library",
     [] {
       const auto print = [](void* text) { sprintf(static_cast<char*>(text), "%p", text); };
       cudaLaunchHostFunc(one, print, pinned);  // PRINT
       upload(pinned, two);
     }},
    {"overwrites_under_callback",
     [] {
       start_copy();
       cudaEventRecord(copied, one);
       cudaLaunchHostFunc(one, [](void*) { use_results(); }, nullptr);
       cudaStreamWaitEvent(two, copied);
       fill<<<1, kCount, 0, two>>>(pinned);
     }},
    {"pageable_result_is_read_early",
     [] {
       static int values[kCount];
       cudaLaunchHostFunc(one, change, values);
       require(values[3] == 1);  // RESULT
     }},
    {"pageable_result_is_copied_early",
     [] {
       static int values[kCount];
       cudaLaunchHostFunc(one, change, values);
       upload(values, one);
     }},
    {"argument_is_freed_early",
     [] {
       int* values = new int[kCount];
       cudaLaunchHostFunc(one, change, values);
       delete[] values;  // DELETE
     }},
    {"callbacks_free_their_arguments",
     [] {
       const auto finish = [](void* data) {
         static const std::vector<int> shared(kCount, 1);
         const std::unique_ptr<std::vector<int>> own(static_cast<std::vector<int>*>(data));
         require(*own == shared && std::to_string(1e30).size() > 16);
       };
       fill<<<1, kCount>>>(on_device);
       for (int i = 0; i < 20; ++i)
         cudaLaunchHostFunc(i % 2 == 0 ? one : two, finish, new std::vector<int>(kCount, 1));
     }},
};

int main(int count, char** words) {
  is_joined = count > 2;
  cudaMalloc(&on_device, kBytes);
  cudaMallocHost(&pinned, kBytes);
  memset(pinned, 0, kBytes);
  cudaStreamCreate(&one);
  cudaStreamCreate(&two);
  cudaEventCreate(&copied);
  scenes.at(words[1])();
  cudaDeviceSynchronize();
}
