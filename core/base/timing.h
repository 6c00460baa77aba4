#pragma once

#include <optional>

#include "core/base/op.h"

namespace assay {

/// The time of one run of something.
struct Timing {
  /// The median over repetitions.
  double nanoseconds = 0;
  /// Their standard deviation over their mean.
  double variation = 0;
};

/// A kernel's time, with what is needed to believe it.
struct Measurement {
  std::string target;
  std::string backend;
  /// In the op's order.
  std::vector<std::pair<std::string, int64_t>> sizes;
  Timing timing;
  /// The least that a run must move: each input read once and each output written once.
  int64_t bytes = 0;
  /// Bytes a nanosecond, read and written, of a large copy on the same device in the same run.
  double ceiling_gbps = 0;
  /// Whether the buffers that took turns were together well over the largest cache.
  bool is_cold = false;
  std::string peer;
  std::optional<Timing> peer_timing;
  /// For a subject that has any, the setting that was timed.
  Named<int64_t> knobs;

  double gbps() const { return static_cast<double>(bytes) / timing.nanoseconds; }
  double ceiling_share() const { return gbps() / ceiling_gbps; }
};

}  // namespace assay
