#pragma once

#include <sys/types.h>

#include "core/runtime/worker/channel.h"
#include "core/runtime/worker/worker.h"

namespace assay::worker {

/// A running worker, which is killed with this object.
class Process {
 public:
  /// Does not wait for it to open its device. Throws Unavailable.
  Process(const std::string& device, int threads, WorkerOutput output);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Channel& channel() { return *channel_; }
  /// For one whose channel has closed: "was killed by SIGSEGV (Segmentation fault)".
  std::string fate();

 private:
  /// Gives its status.
  int end();

  pid_t id_ = 0;
  std::optional<Channel> channel_;
};

}  // namespace assay::worker
