#pragma once

#include <optional>
#include <span>
#include <vector>

namespace assay {

/// Where a series of times moved to another level, and stayed.
struct ChangePoint {
  /// The likeliest first point of the new level, and a range that holds it 95% of the time.
  size_t first = 0;
  size_t earliest = 0;
  size_t latest = 0;
  /// The levels on either side.
  double before = 0;
  double after = 0;
  /// The first point that has reached the new level. It is after `first` if the times drifted
  /// there.
  size_t last = first;

  bool is_drift() const { return last > first; }
};

/// A shorter series shows no change.
inline constexpr size_t kFewestForAChange = 6;

struct Segmentation {
  std::vector<ChangePoint> changes;
  /// Points that were left out, as far from their neighbours. The last may yet begin a change.
  std::vector<size_t> spikes;
  /// The ratio by which both the last two points exceed the level before them, if that is large.
  /// Two are too few to make a change, but too many to pass over.
  std::optional<double> late_jump;
};

/// Times are above 0. A level lasts at least three points, and differs from the next by at least
/// `min_effect`, as 0.03 for 3%. Takes time in proportion to n log n.
Segmentation find_change_points(std::span<const double> times, double min_effect);

}  // namespace assay
