#pragma once

#include <fmt/format.h>

#include <optional>

#include "core/base/hash.h"
#include "core/kernel/backend.h"
#include "core/sim/access.h"

namespace assay::sim {

/// Lanes that each sum the same terms in their own order, and all store the sum in one place, race.
/// The kernel is still right if each value that could last gives a right result. So such writes are
/// let pass, and the run is repeated with the least of them lasting, with the greatest, and with
/// one drawn for each place.
struct WriteRaces {
  enum Winner : uint8_t { last, least, greatest, drawn };

  Winner winner = last;
  /// Which draw this is.
  int draw = 0;
  /// The one to report if a result turns out wrong.
  std::optional<WriteRace> worst;

  /// Which of two floats of this width lasts.
  uint64_t pick(uint64_t held, uint64_t given, int bytes, const Race& race) const {
    if (winner == last) return given;
    if (winner == drawn) return lot_of(held, race) < lot_of(given, race) ? held : given;
    return (rank_of(held, bytes) < rank_of(given, bytes)) == (winner == least) ? held : given;
  }

  /// Whether they agree to about half their precision.
  static bool are_close(uint64_t a, uint64_t b, int bytes) {
    // Such bits are those of small integers, or of subnormal numbers, whose sums are exact.
    if (bytes >= 4 && std::max(a, b) >> (bytes == 4 ? 23 : 52) == 0) return a == b;
    const __int128_t distance = __int128_t{rank_of(a, bytes)} - rank_of(b, bytes);
    return (distance < 0 ? -distance : distance) <= (int64_t{1} << (4 * bytes)) / 32;
  }

 private:
  uint64_t lot_of(uint64_t bits, const Race& race) const {
    return hash64(
        fmt::format("{} {} {} {} {}", draw, race.later.block, race.buffer, race.offset, bits));
  }

  /// Adjacent floats have adjacent ranks.
  static int64_t rank_of(uint64_t bits, int bytes) {
    const uint64_t sign = uint64_t{1} << (8 * bytes - 1);
    const auto magnitude = static_cast<int64_t>(bits & (sign - 1));
    return (bits & sign) != 0 ? -magnitude - 1 : magnitude;
  }
};

}  // namespace assay::sim
