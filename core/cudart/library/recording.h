#pragma once

// A thread's own record of its accesses, where the simulator has asked for one.

#include <atomic>
#include <bitset>
#include <mutex>

#include "core/cudart/protocol.h"

namespace assay::cudart {

struct Access {
  uint64_t address;
  uint64_t bytes;
  RecordedAccess::Kind kind;
  const void* instruction;
  bool is_signal = false;
};

/// With the connection locked.
void set_recorded_ranges(std::vector<Range> ranges);
/// A quick test, which most loads and stores fail.
bool may_be_recorded(uint64_t address, uint64_t bytes);

class Recording {
 public:
  bool wants(const Access& access);
  void add(const Access& access);
  /// Gives all that was added, and starts afresh. Any thread may call it.
  std::vector<RecordedAccess> take();

  /// Nothing is wanted here.
  Range ignored{};

 private:
  static constexpr uint64_t kPageBytes = 4096;

  struct Instruction {
    /// Of its first access.
    std::vector<CodeAddress> callers;
    bool is_signal;
    /// By the number of a page, a bit for each of its bytes.
    std::map<uint64_t, std::bitset<kPageBytes>> pages;
  };

  /// A copy of the simulator's, so that no lock is needed to search them.
  std::vector<Range> ranges_;
  uint64_t version_ = 0;
  std::mutex mutex_;
  /// By kind first, so that memory is freed only after it was read and written.
  std::map<std::pair<RecordedAccess::Kind, const void*>, Instruction> instructions_;
};

}  // namespace assay::cudart
