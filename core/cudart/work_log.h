#pragma once

#include <deque>
#include <memory>

#include "core/cudart/stream_order.h"
#include "core/sim/footprint.h"

namespace assay::cudart {

/// A launch, a copy, or anything else that takes a turn on a stream.
struct Work {
  Turn turn;
  /// "cudaMemsetAsync at main.cu:12 on stream 1"
  std::string description;
  /// Empty if the verb of each access will do. Otherwise such as "frees".
  std::string_view verb;
  /// A clause for a race with later work, if the reason is not plain.
  std::string_view remark;
  /// Whether it may synchronise with the host by atomics or fences.
  bool has_system_scope = false;
};

/// What the work that the host has not yet waited for does to each buffer. The simulator runs work
/// as it is issued, so races are found here, by happens-before, and not by their effects.
class WorkLog {
 public:
  struct Entry {
    std::shared_ptr<const Work> work;
    sim::Accesses accesses;
  };

  struct Conflict {
    const Entry* earlier;
    int64_t offset;
    sim::Site earlier_site;
    sim::Site later_site;
  };

  explicit WorkLog(const StreamOrder& order) : order_(order) {}

  /// For each stream, the latest work that races with these accesses, which come after the clock.
  /// They are valid until the log changes.
  std::vector<Conflict> find_conflicts(size_t buffer, const sim::Accesses& accesses,
                                       const Clock& after) const;
  void add(size_t buffer, Entry entry);
  /// Drops all of a buffer's entries, or those of one piece of work.
  void forget(size_t buffer) { entries_.erase(buffer); }
  void forget(size_t buffer, const Work& work);
  /// Drops what the host has waited for.
  void prune();
  /// The entries of a buffer that do not come before the clock.
  std::vector<const Entry*> pending(size_t buffer, const Clock& after) const;

 private:
  const StreamOrder& order_;
  /// By buffer and by stream, the oldest first.
  std::map<size_t, std::map<Handle, std::deque<Entry>>> entries_;
};

}  // namespace assay::cudart
