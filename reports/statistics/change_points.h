#pragma once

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
};

struct Segmentation {
  std::vector<ChangePoint> changes;
  /// Points that were left out, as far from their neighbours. The last may yet begin a change.
  std::vector<size_t> spikes;
};

/// Times are above 0. A level lasts at least three points, and differs from the next by at least
/// `min_effect`, as 0.03 for 3%. Takes time in proportion to n log n.
Segmentation find_change_points(std::span<const double> times, double min_effect);

}  // namespace assay
