#pragma once

#include "core/base/timing.h"
#include "core/runtime/device.h"

namespace assay {

struct Effort {
  int repetitions = 5;
  /// The least that each repetition lasts.
  double seconds = 0.01;
  /// Whether a Timer measures the copy ceiling.
  bool has_ceiling = true;
};

/// Times each piece of work on the device's own clock, with Google Benchmark. Their repetitions are
/// interleaved at random, so that a drift of the machine favours none. For one thread at a time.
std::vector<Timing> time_each(Device& device, const std::vector<std::function<void()>>& works,
                              const Effort& effort);

}  // namespace assay
