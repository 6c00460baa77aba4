#pragma once

#include "core/sim/timeline.h"

namespace assay::sim {

enum class Access : uint8_t { read, write, atomic };

/// An earlier access that nothing orders before the present one.
struct Conflict {
  Access access;
  int thread;
  Phase phase;
};

/// Finds races on one buffer by happens-before, so the order of simulation hides none.
class RaceDetector {
 public:
  /// A buffer that is private to a block cannot race with other blocks.
  RaceDetector(int64_t elements, bool is_block_private)
      : elements_(elements), is_block_private_(is_block_private) {}

  std::optional<Conflict> record(Access access, int64_t index, int thread, const Timeline& now) {
    for (const Access earlier : {Access::write, Access::read, Access::atomic}) {
      const std::vector<Visitors>& history = history_of(earlier);
      if (history.empty() || (earlier == access && access != Access::write)) continue;
      const Visitors& visitors = history[index];
      if (is_foreign(visitors, now)) return Conflict{earlier, visitors.one, visitors.phase};
      const int other = visitors.one != thread ? visitors.one : visitors.another;
      if (visitors.phase == now.phase() && other != thread) {
        return Conflict{earlier, other, visitors.phase};
      }
    }
    remember(access, index, static_cast<uint16_t>(thread), now);
    return std::nullopt;
  }

 private:
  /// Two threads are enough: whoever comes next differs from at least one of them.
  struct Visitors {
    Phase phase = 0;
    uint16_t one = 0;
    uint16_t another = 0;
  };

  std::vector<Visitors>& history_of(Access access) {
    return histories_[static_cast<size_t>(access)];
  }

  bool is_foreign(const Visitors& visitors, const Timeline& now) const {
    return !is_block_private_ && now.is_of_another_block(visitors.phase);
  }

  void remember(Access access, int64_t index, uint16_t thread, const Timeline& now) {
    std::vector<Visitors>& history = history_of(access);
    if (history.empty()) history.resize(elements_);
    Visitors& visitors = history[index];
    // Another block's visit conflicts with all that this one would, and more.
    if (is_foreign(visitors, now)) return;
    if (visitors.phase != now.phase()) {
      visitors = {now.phase(), thread, thread};
    } else if (visitors.one != thread) {
      visitors.another = thread;
    }
  }

  int64_t elements_;
  bool is_block_private_;
  /// By kind of access, each allocated when first needed.
  std::array<std::vector<Visitors>, 3> histories_;
};

}  // namespace assay::sim
