#pragma once

#include <fmt/format.h>

#include <optional>
#include <span>

#include "core/base/finding.h"
#include "core/base/util/hash.h"
#include "core/sim/access.h"

namespace assay::sim {

/// Lanes that each sum the same terms in their own order, and all store the sum in one place, race.
/// The kernel is still right if each value that could last gives a right result. So such writes are
/// let pass, and the run is repeated with the least of them lasting, with the greatest, with one
/// drawn for each place, and with each in turn.
struct WriteRaces {
  /// The racing writes that one place has last had.
  struct Contest {
    int bytes = 0;
    bool is_gross = false;
    /// Distinct, in the order that they came.
    std::vector<uint64_t> values;
  };

  enum Winner : uint8_t { last, least, greatest, drawn, in_turn };

  Winner winner = last;
  /// Which draw or turn this is.
  size_t round = 0;
  /// The one to report if a result turns out wrong.
  std::optional<WriteRace> worst;
  /// The most values that raced for one place, where they are far apart and it is read or a result.
  size_t most_values = 0;

  /// Which float of this width lasts. `values` has those that have raced there, these two included.
  uint64_t pick(uint64_t held, uint64_t given, std::span<const uint64_t> values, int bytes,
                const Race& race) const {
    if (winner == last) return given;
    if (winner == in_turn) return values[std::min(round, values.size() - 1)];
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
        fmt::format("{} {} {} {} {}", round, race.later.block, race.buffer, race.offset, bits));
  }

  /// Adjacent floats have adjacent ranks.
  static int64_t rank_of(uint64_t bits, int bytes) {
    const uint64_t sign = uint64_t{1} << (8 * bytes - 1);
    const auto magnitude = static_cast<int64_t>(bits & (sign - 1));
    return (bits & sign) != 0 ? -magnitude - 1 : magnitude;
  }
};

}  // namespace assay::sim
