#pragma once

#include <deque>
#include <memory>

#include "core/cudart/stream_order.h"
#include "core/sim/footprint.h"

namespace assay::cudart {

/// A launch, a copy, anything else that takes a turn on a stream, or an access by host code.
struct Work {
  enum Doer : uint8_t {
    stream,
    host_thread,
    host_function,
    /// It may have made this access, or not.
    opaque_host_function,
  };

  Turn turn;
  /// "cudaMemsetAsync at main.cu:12 on stream 1"
  std::string description;
  /// Empty if the verb of each access will do. Otherwise such as "frees".
  std::string_view verb;
  /// A clause for a race with later work, if the reason is not plain.
  std::string_view remark;
  /// Whether it may synchronise with the host by atomics or fences.
  bool has_system_scope = false;
  Doer doer = stream;
  /// Whether host code makes an atomic or a volatile access.
  bool is_signal = false;
};

/// What the work that some thread has yet to wait for does to each buffer. The simulator runs work
/// as it is issued, so races are found here, by happens-before, and not by their effects.
class WorkLog {
 public:
  /// Stands for a buffer that is all the host's memory, with addresses for offsets.
  static constexpr size_t kPageable = SIZE_MAX;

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
  std::vector<Conflict> find_conflicts(size_t buffer, const Work& work,
                                       const sim::Accesses& accesses, const Clock& after) const;
  void add(size_t buffer, Entry entry);
  /// Drops all of a buffer's entries, those of one piece of work, or those for some bytes.
  void forget(size_t buffer) { entries_.erase(buffer); }
  void forget(size_t buffer, const Work& work);
  void forget(size_t buffer, const sim::Extent& bytes);
  /// Drops what every thread has waited for.
  void prune();
  /// The entries of a buffer that do not come before the clock.
  std::vector<const Entry*> pending(size_t buffer, const Clock& after) const;

 private:
  const StreamOrder& order_;
  /// By buffer and by stream, the oldest first.
  std::map<size_t, std::map<Handle, std::deque<Entry>>> entries_;
};

}  // namespace assay::cudart
