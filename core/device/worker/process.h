#pragma once

#include <sys/types.h>

#include "core/device/worker/channel.h"
#include "core/device/worker/worker.h"

namespace assay::worker {

/// A running worker, which is killed with this object.
class Process {
 public:
  /// Starts a command, and does not wait for it. `settings` are NAME=VALUE, and override
  /// the environment. Throws Unavailable.
  Process(WorkerCommand command, const std::vector<std::string>& arguments, WorkerOutput output,
          std::vector<std::string> settings = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Channel& channel() { return *channel_; }
  /// For one whose channel has closed: "was killed by SIGSEGV (Segmentation fault)".
  std::string fate();

 private:
  pid_t id_ = 0;
  std::optional<Channel> channel_;
};

/// For such a process to call first. It then ends when its parent does.
void become_worker();

}  // namespace assay::worker
