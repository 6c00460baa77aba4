#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace assay::campaign {

/// A turn at using most of the machine's memory, which one job has at a time. Jobs that each saw
/// enough free memory at once could otherwise exhaust it together.
class MemoryTurn {
 public:
  /// Waits for the turn, but for no longer than a minute.
  MemoryTurn() : file_(open("/proc/meminfo", O_RDONLY | O_CLOEXEC)) {
    constexpr int kTries = 600;
    for (int i = 0; i < kTries && !is_held_; ++i) {
      is_held_ = flock(file_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
      if (!is_held_) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
  MemoryTurn(const MemoryTurn&) = delete;
  MemoryTurn& operator=(const MemoryTurn&) = delete;
  ~MemoryTurn() { close(file_); }

  bool is_held() const { return is_held_; }

 private:
  int file_;
  bool is_held_ = false;
};

}  // namespace assay::campaign
