#pragma once

#include <map>
#include <string>

#include "core/cudart/protocol.h"

namespace assay::cudart {

/// One piece of work on a stream. The numbers rise in the order that the host issues work.
struct Turn {
  Handle stream;
  int64_t number;
};

/// A vector clock: for each stream, the number of its latest work that lies before some point.
using Clock = std::map<Handle, int64_t>;

/// What the work on each stream is ordered after. All work is ordered after what the host had
/// waited for when it issued that work, so no stream's clock repeats the host's.
class StreamOrder {
 public:
  StreamOrder() { streams_[kLegacyStream] = {"the default stream"}; }

  /// A blocking stream waits for the legacy default stream, which in turn waits for it.
  void create(Handle stream, bool is_blocking, std::string name);
  /// Work that it has been given still runs.
  void destroy(Handle stream) { streams_.erase(stream); }
  bool has(Handle stream) const { return streams_.contains(stream); }
  bool is_blocking(Handle stream) const { return streams_.at(stream).is_blocking; }
  const std::string& name_of(Handle stream) const { return streams_.at(stream).name; }

  /// What the next work on the stream would come after.
  Clock ahead_of(Handle stream) const;
  /// The same for a kernel that may start before the kernel ahead of it has ended.
  Clock ahead_of_early_start(Handle stream) const;
  Turn enqueue(Handle stream, bool triggers_dependents = false);
  /// Makes later work on the stream wait for a clock, and gives what that work now comes after.
  Clock wait(Handle stream, const Clock& clock = {});

  void wait_on_host(const Clock& clock);
  void wait_for_all_on_host();

  void join(Clock& clock, const Clock& other) const;
  bool is_before(Turn turn, const Clock& clock) const;
  bool is_before_host(Turn turn) const { return is_before(turn, {}); }
  /// The number of the latest work in the clock that the host has not waited for, or 0.
  int64_t latest_pending(const Clock& clock) const;

 private:
  struct Stream {
    std::string name;
    bool is_blocking = false;
    Clock clock;
    /// If its latest work is a kernel that triggers its dependents: what that came after.
    std::optional<Clock> before_kernel;
  };

  std::map<Handle, Stream> streams_;
  /// Of all the blocking streams together.
  Clock blocking_;
  Clock host_;
  /// The host has waited for all work up to this number.
  int64_t host_floor_ = 0;
  int64_t issued_ = 0;
};

}  // namespace assay::cudart
