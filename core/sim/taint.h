#pragma once

#include "core/sim/timeline.h"

namespace assay::sim {

/// Marks a value as undefined, and says where that began.
struct Taint {
  enum Cause : uint8_t {
    none,
    unwritten_memory,
    unwritten_register,
    absent_lane,
    disturbed_copy,
    racing_read,
    unawaited_product,
  };

  Cause cause : 6 = none;
  /// Who read or copied it, and where.
  uint64_t thread : 10 = 0;
  uint64_t site : kSiteBits = 0;
  /// The ShadowBuffer, and the byte in it. For an absent lane, `place` is the lane, for a
  /// racing read, the number of its race, and for an unawaited product, the site of its `wgmma`.
  uint64_t buffer : 24 = 0;
  int64_t place = 0;

  static Taint of(Cause cause, int thread, Site site, int64_t place = 0, size_t buffer = 0) {
    return {cause, static_cast<uint64_t>(thread), site, buffer, place};
  }

  explicit operator bool() const { return cause != none; }
};

/// Which bits of a value are undefined, and why one of them is.
struct Undefined {
  uint64_t bits = 0;
  Taint taint;

  static Undefined wholly(Taint taint) { return {taint ? ~uint64_t{0} : 0, taint}; }

  explicit operator bool() const { return bits != 0; }
};

}  // namespace assay::sim
