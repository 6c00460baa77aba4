#pragma once

#include "core/device/hardware.h"
#include "reports/records/timing.h"

namespace assay {

struct Effort {
  int repetitions = 5;
  /// The least that each repetition lasts.
  double seconds = 0.01;
  /// Whether a Timer measures the copy ceiling.
  bool has_ceiling = true;
  /// Whether a Timer's runs all use one copy of the buffers, and so find them in the cache.
  bool is_cached = false;
  /// Whether each repetition waits until the process is idle. A library's threads spin for a while
  /// after their work, on the cores that the next one needs.
  bool waits_for_idle = false;
};

/// Times each piece of work on the device's own clock, with Google Benchmark. Their repetitions are
/// interleaved at random, so that a drift of the machine favours none. For one thread at a time.
std::vector<Timing> time_each(Hardware& device, const std::vector<std::function<void()>>& works,
                              const Effort& effort);

}  // namespace assay
