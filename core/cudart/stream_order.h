#pragma once

#include <map>
#include <string>

#include "core/cudart/protocol.h"

namespace assay::cudart {

/// One piece of work on a stream, or one epoch of a thread. The numbers of each rise.
struct Turn {
  Handle stream;
  int64_t number;
};

/// What the work on each stream is ordered after. Work also comes after all that the thread which
/// issues it has waited for. Clocks leave out what every thread has waited for.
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
  /// Orders no work, but those who later hear from this thread can tell that it has got this far.
  Turn mark(Handle stream);

  /// Takes the clocks of the host's threads. "The host" is the first of them from now on.
  void set_threads(std::vector<Clock> clocks);
  const Clock& host() const { return threads_.front(); }
  size_t count_threads() const { return threads_.size(); }
  void wait_on_host(const Clock& clock);
  void note_issued(const Clock& clock);
  /// The part of a clock that a wait by the host is sure to cover. The rest is work that another
  /// thread could have issued after the wait. `last` is the number of the last turn that may count.
  Clock surely_issued(const Clock& clock, int64_t last = INT64_MAX);
  /// Whether a wait has covered the work by luck alone.
  bool was_missed(Turn turn) const { return is_before(turn, missed_); }
  const Clock& all_work() const { return all_work_; }
  /// What at least one living thread has waited for.
  Clock known_to_any_thread() const;
  /// The same with the threads that have ended.
  const Clock& ever_known() const { return ever_known_; }

  bool is_before(Turn turn, const Clock& clock) const {
    return latest(turn.stream, clock) >= turn.number;
  }
  bool may_be_before(Turn turn, const Clock& clock) const {
    return is_before(turn, clock) || is_before({turn.stream | kHintBit, turn.number}, clock);
  }
  bool is_before_all_threads(Turn turn) const { return is_before(turn, {}); }
  /// The number of the latest work on a stream that is in the clock and unheard of in `known`, or
  /// 0.
  int64_t latest_pending(const Clock& clock, const Clock& known) const;

 private:
  struct Stream {
    std::string name;
    bool is_blocking = false;
    Clock clock;
    /// If its latest work is a kernel that triggers its dependents: what that came after.
    std::optional<Clock> before_kernel;
  };

  int64_t latest(Handle own, const Clock& clock) const;
  /// For any clock but a thread's.
  void join(Clock& clock, const Clock& other) const;
  /// What the next work on the stream would come after, whichever thread issued it.
  Clock ahead_on_device(Handle stream) const;
  void raise_floor();

  std::map<Handle, Stream> streams_;
  /// Of all the blocking streams together.
  Clock blocking_;
  Clock all_work_;
  std::vector<Clock> threads_{Clock()};
  /// What every living thread has waited for. A new one starts from the thread that makes it.
  Clock floor_;
  Clock ever_known_;
  Clock missed_;
  int64_t issued_ = 0;
};

}  // namespace assay::cudart
