#pragma once

#include <deque>

#include "core/device/worker/process.h"

namespace assay::worker {

using Seconds = std::chrono::duration<double>;

/// The parent's line to whichever worker is current. Only `release` is for any thread.
class Link {
 public:
  struct Greeting {
    std::string description;
    ArtifactFormat format{};
    int64_t cache_bytes = 0;
  };

  /// Throws Unavailable if the worker cannot open the device.
  Link(std::string device, WorkerCommand command, WorkerOutput output);

  const std::string& device() const { return device_; }
  const Greeting& greeting() const { return greeting_; }
  /// Changes when a worker is lost, and with it all that it held.
  uint64_t generation() const { return generation_; }
  uint64_t new_id() { return ++last_id_; }
  void release(uint64_t id);

  /// Runs what is queued, sends a request and reads its answer. Throws what the worker threw, or
  /// DeviceError if it died.
  void exchange(const std::function<void(Channel&)>& send,
                const std::function<void(Channel&)>& receive = {});
  /// The same for a request that has no place in the queue's order, which therefore stays queued.
  void exchange_at_once(const std::function<void(Channel&)>& send);

  void enqueue(Command command) { queue_.push_back(std::move(command)); }
  /// Runs what is queued, and then what `work` queues. Gives the time of the latter.
  double time(const std::function<void()>& work);
  /// Sets the limit on running what is queued, and drops what a failed run has left there.
  void begin_run(Seconds limit);
  /// For the next time only.
  void extend_limit(Seconds extra) { extra_ = extra; }

 private:
  void converse(Seconds limit, const std::function<void(Channel&)>& send,
                const std::function<void(Channel&)>& receive);
  std::unique_ptr<Process> start_worker() const;
  void greet();
  void lose_worker();
  double run(const std::vector<Command>& untimed, const std::vector<Command>& timed);

  std::string device_;
  WorkerCommand command_;
  int threads_;
  WorkerOutput output_;
  Greeting greeting_;
  std::unique_ptr<Process> current_;
  /// Opening a GPU is slow, so once one worker is lost others get ready in the background.
  std::deque<std::unique_ptr<Process>> spares_;
  uint64_t generation_ = 1;
  uint64_t last_id_ = 0;
  std::vector<Command> queue_;
  Seconds limit_;
  Seconds extra_{0};
  std::mutex released_mutex_;
  std::vector<uint64_t> released_;
};

}  // namespace assay::worker
