#pragma once

#include "core/base/op.h"
#include "core/base/util/enum_names.h"

namespace assay {

/// Kinds of data, simplest first. Comments say what a recipe's level means.
enum class Pattern : uint8_t {
  zeros,
  small_integers,  ///< Up to 2^level. Their sums are exact.
  normal,          ///< With deviation 2^level.
  balanced,        ///< Small integers again, in rows that sum to 0.
  one_hot,         ///< One value of about 2^level in a row of zeros.
  sparse,          ///< A few of them.
  last_spike,      ///< Normal, but for about 2^level in the last column.
  spike,           ///< The same in any column, and often the first.
  ramp,            ///< Rises over 2^|level| along the row; falls if level is negative.
  constant,        ///< One value of about 2^level for each row.
  offset,          ///< Small differences on top of 2^level.
  negative,        ///< Small differences below -2^level.
  wide,            ///< Exponents spread over -level to level.
  masked,          ///< -inf in a prefix (0), a suffix (1), half the places (2) or nearly all (3).
  special,         ///< Some NaN (0), +inf (1), -inf (2), those and both zeros (3), or all NaN (4).
  subnormal,       ///< Up to 2^level times the smallest normal number.
  huge,            ///< Within 2^level of overflow.
  in_bins,         ///< Spread over the bins, and a little past both ends.
  one_bin,
  bin_edges,  ///< Each edge, and its neighbours up to 1 + level ULP either side.
  /// Positions along an axis: each once (0), any (1), a few over and over (2), some just out of
  /// range too (3), some far out (4), some that an i32 would wrap into range (5), or half of them
  /// among the last three (-1).
  indices,
  signed_integers,  ///< Up to 2^level, keeping their signs in an integer buffer.
  /// Small positive values, but for `level` evenly spaced spikes in each line along the longest
  /// axis, and a dip after each. They start at the seed, and move on by one with each line. If
  /// the level is negative, all but the spikes are 0.
  moving_spikes,
  /// One power of two with either sign in a share of 2^level of the places, and 0 in the others.
  /// Its variance is 1 or 1/2.
  signs,
  positive,     ///< Between 2^level and four times that.
  scaled_rows,  ///< Normal, with a deviation for each row from 2^level / 2 to twice that.
  /// Small positive values, but for one end of the last axis or of the one before, where they are
  /// 2^level times as large.
  first_column,
  last_column,
  first_row,
  last_row,
  either_sign,  ///< Like `positive`, but with random signs.
};

std::string_view name_of(Pattern pattern);
std::optional<Pattern> parse_pattern(std::string_view name);

/// What a pattern's floats are kept within.
enum class ValueSet : uint8_t {
  any,
  finite,     ///< Each passes through as_finite().
  moderate,   ///< The pattern is scaled to keep within ±100, and has no NaN and nothing tiny.
  fractions,  ///< The same within [0, 1), where `normal` stands for uniform.
};
inline constexpr auto kValueSetNames =
    enum_names<ValueSet>("any", "finite", "moderate", "fractions");

/// Raised whenever a recipe would give other values than before.
inline constexpr int kRecipeVersion = 1;

/// A buffer's contents in a few numbers. The values come from integer hashing and exact or
/// correctly rounded arithmetic, so they are the same on every machine.
struct Recipe {
  Pattern pattern = Pattern::normal;
  int level = 0;
  /// The last of every `period` rows has the pattern; the others are standard normal.
  int period = 1;
  uint64_t seed = 0;
  ValueSet values = ValueSet::any;

  /// Whether its values are independent, and spread widely enough that they round at random.
  bool is_random() const {
    return pattern == Pattern::normal || pattern == Pattern::offset || pattern >= Pattern::positive;
  }
  bool operator==(const Recipe&) const = default;
};

/// The bins that the binning patterns aim at, or the positions that indices do.
struct Bins {
  int64_t count = 1;
  float lo = 0;
  float width = 1;
  /// For an input with a range: all values stay within it, and positions count from its start.
  std::optional<IntegerRange> range;

  /// The default, unless the buffer is binned, holds indices or has a range.
  static Bins of(const BufferSpec& buffer, const Sizes& sizes, const Scalars& scalars);
};

/// 0, or of a magnitude from 1e-6 to 1e6; for f16 and fp8, a normal number from 1e-3 to 1e2. A
/// value outside that range is scaled into it by a power of two, an infinity goes to its end, and
/// NaN to 0.
double as_finite(double value, DType dtype);

/// Whether a recipe that keeps within these values could give this one.
bool is_among(ValueSet values, double value, DType dtype);

/// Integer buffers take the magnitudes of the patterns before `indices`, as counts do.
HostTensor materialize(const Recipe& recipe, DType dtype, const Shape& shape,
                       const Bins& bins = {});

}  // namespace assay
