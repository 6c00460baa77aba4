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
  std::vector<double> repetitions_ns;
};

/// Of another kernel for the same work, or of a copy of as many bytes.
struct PeerTiming {
  std::string name;
  Timing timing;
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
  /// 0 if that was not measured.
  double ceiling_gbps = 0;
  /// Whether the buffers that took turns were together well over the largest cache.
  bool is_cold = false;
  /// The fastest first, but a copy last.
  std::vector<PeerTiming> peers;
  /// For a subject that has any, the setting that was timed.
  Named<int64_t> knobs;
  /// A digest of the machine code or PTX that ran, and of its launches.
  std::string code;

  double gbps() const { return static_cast<double>(bytes) / timing.nanoseconds; }
  std::optional<double> ceiling_share() const {
    return is_cold && ceiling_gbps > 0 ? std::optional(gbps() / ceiling_gbps) : std::nullopt;
  }
};

}  // namespace assay
