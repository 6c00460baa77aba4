#pragma once

// How far one sample of times lies from another. Values are logarithms, so a shift is a ratio.

#include <optional>
#include <span>
#include <vector>

namespace assay {

struct Shift {
  double estimate = 0;
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  bool excludes_zero() const { return low > 0 || high < 0; }
};

/// All that a file of aggregates tells.
struct Moments {
  double mean = 0;
  double deviation = 0;
  size_t count = 0;

  static Moments of(std::span<const double> values);
  /// Of both samples together.
  Moments with(const Moments& other) const;
};

using Values = std::span<const double>;

/// Fewer samples than this decide nothing.
inline constexpr size_t kFewestSamples = 5;

// Each interval misses the true shift of `after` from `before` with a chance of `alpha` at most.
// Each side has at least kFewestSamples.

/// Welch's interval.
Shift shift_of_means(const Moments& before, const Moments& after, double alpha);

/// Yuen's interval for 20% trimmed means or, if the values are paired, the Tukey-McLaughlin one for
/// their differences. Sharp where noise is small and even, and it takes few samples.
Shift shift_of_trimmed_means(Values before, Values after, bool is_paired, double alpha);

/// From an exact test of how the fastest tenth of all values divides between the sides. Sharp where
/// neighbours on the machine slow most samples and spare a few. Nothing if there are too few.
std::optional<Shift> shift_of_fast_ends(Values before, Values after, double alpha);

/// The narrower of the trimmed means' interval and another, each taken at half of `alpha`. That is
/// the fast ends' for paired values, which alone have met the same neighbours, and else Welch's.
Shift estimate_shift(Values before, Values after, bool is_paired, double alpha);

/// The value that Student's t exceeds in magnitude with a chance of `alpha`.
double critical_t(double degrees_of_freedom, double alpha);

/// Of at least one value.
double median(std::vector<double> values);

}  // namespace assay
