#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// Keeps what each page of an array held before it was first written, so that it can be put back.
class UndoLog {
 public:
  explicit UndoLog(std::span<std::byte> memory)
      : memory_(memory), states_(std::ssize(memory) / kPageBytes + 1) {}
  /// For another thread that writes the same array.
  UndoLog fork() const { return UndoLog(this); }
  /// Takes over the pages that a fork has saved.
  void join(UndoLog& fork);

  /// Comes before a write to these bytes.
  void save(int64_t first, int64_t last) {
    for (uint64_t page = first / kPageBytes; page <= static_cast<uint64_t>(last) / kPageBytes;
         ++page) {
      if (state_of(page).load(std::memory_order_acquire) != saved) save_page(page);
    }
  }
  bool is_empty() const { return pages_.empty(); }
  void restore() const;
  /// Makes the writes so far final.
  void clear();

  static constexpr int64_t kPageBytes = 4096;

 private:
  enum State : uint8_t { unsaved, being_saved, saved };

  struct Page {
    uint64_t index;
    /// It is empty if every byte was `filler`, as in memory that nothing has written.
    std::vector<std::byte> bytes;
    std::byte filler;
  };

  explicit UndoLog(const UndoLog* whole)
      : memory_(whole->memory_), states_(whole->states_.borrow()) {}

  std::atomic_ref<State> state_of(uint64_t page) const {
    return std::atomic_ref(states_[static_cast<int64_t>(page)]);
  }
  std::span<std::byte> bytes_of(uint64_t page) const;
  [[gnu::noinline]] void save_page(uint64_t page);

  std::span<std::byte> memory_;
  ZeroedArray<State> states_;
  std::vector<Page> pages_;
};

}  // namespace assay::sim
