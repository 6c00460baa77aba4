#include "properties/cases/recipe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/base/util/enum_names.h"
#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"

namespace assay {
namespace {

constexpr auto kPatternNames = enum_names<Pattern>(
    "zeros", "small_integers", "normal", "balanced", "one_hot", "sparse", "last_spike", "spike",
    "ramp", "constant", "offset", "negative", "wide", "masked", "special", "subnormal", "huge",
    "in_bins", "one_bin", "bin_edges", "indices", "signed_integers", "moving_spikes", "signs",
    "positive", "scaled_rows", "first_column", "last_column", "first_row", "last_row",
    "either_sign");

/// The output function of SplitMix64, over a key and a counter.
uint64_t mix(uint64_t key, uint64_t counter) {
  uint64_t z = key + (counter + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

double uniform(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

/// 0 if there is nothing to choose from, as along an empty axis.
int64_t below(uint64_t bits, int64_t bound) {
  return bound > 0 ? static_cast<int64_t>(bits % bound) : 0;
}

/// Near enough: the sum of four uniform numbers, scaled to variance 1.
double normal(uint64_t bits) {
  const uint64_t sum =
      (bits & 0xffff) + ((bits >> 16) & 0xffff) + ((bits >> 32) & 0xffff) + (bits >> 48);
  return (static_cast<double>(sum) - 2 * 0xffff) * (std::numbers::sqrt3 / 0x10000);
}

/// Of either sign, with a magnitude in [1, 2) that uses every bit.
double significand(uint64_t bits) { return ((bits & 1) != 0 ? -1 : 1) * (1 + uniform(bits)); }

float step_ulps(float value, int64_t steps) {
  for (; steps != 0; steps += steps < 0 ? 1 : -1)
    value = std::nextafter(value, steps < 0 ? -HUGE_VALF : HUGE_VALF);
  return value;
}

void keep_within(IntegerRange range, Pattern pattern, std::span<double> values) {
  const auto least = static_cast<double>(range.min);
  for (double& value : values) {
    value = std::fmax(pattern == Pattern::indices ? least + value : value, least);
    value = std::min(value, static_cast<double>(range.max));
  }
}

constexpr double kMostModerate = 100;
constexpr double kLeastModerate = 0x1p-20;

/// A level at which the pattern's values are not much under 1e-3, and their exponents not far
/// apart.
int moderate_level(Pattern pattern, int level) {
  return pattern == Pattern::wide ? std::min(std::abs(level), 8) : std::max(level, -10);
}

/// The largest magnitude in a pattern, apart from any special values, at this scale and noise.
double peak_of(Pattern pattern, double scale, double noise) {
  constexpr double kNormalPeak = 3.5;
  switch (pattern) {
    case Pattern::small_integers:
    case Pattern::signed_integers: return scale;
    case Pattern::normal: return kNormalPeak * scale;
    case Pattern::scaled_rows: return 2 * kNormalPeak * scale;
    case Pattern::positive:
    case Pattern::either_sign: return 4 * scale;
    case Pattern::ramp: return std::max(scale, 1 / scale) / 2;
    case Pattern::offset: return 2 * scale + kNormalPeak * noise;
    case Pattern::negative: return scale + kNormalPeak * noise;
    case Pattern::masked:
    case Pattern::special:
    case Pattern::subnormal:
    case Pattern::huge: return kNormalPeak;
    case Pattern::moving_spikes: return 8;
    case Pattern::signs: return 1 / std::sqrt(scale);
    case Pattern::first_column:
    case Pattern::last_column:
    case Pattern::first_row:
    case Pattern::last_row: return 0x1p-5 * scale;
    default: return 2 * scale;
  }
}

/// What some patterns need to know of a shape, besides the length of its rows.
struct Layout {
  int64_t height = 1;
  /// The extent and the stride of its longest axis.
  int64_t longest = 1;
  int64_t stride = 1;

  explicit Layout(const Shape& shape) {
    if (shape.size() > 1) height = shape[shape.size() - 2];
    if (shape.empty() || element_count(shape) == 0) return;
    const auto axis = std::ranges::max_element(shape);
    longest = *axis;
    stride = strides_of(shape)[axis - shape.begin()];
  }
};

/// One row of a recipe. A value depends on its row and column rather than on its flat index, so
/// most survive when a shape shrinks.
class RowGenerator {
 public:
  RowGenerator(const Recipe& recipe, FloatFormat format, const Bins& bins, int64_t row,
               int64_t length, const Layout& layout)
      : has_pattern_(row % recipe.period == recipe.period - 1),
        pattern_(has_pattern_ ? recipe.pattern : Pattern::normal),
        values_(recipe.values),
        level_(has_pattern_ ? level_of(recipe) : 0),
        scale_(std::ldexp(1.0, level_)),
        // Keeps differences a few ULP wide in a dtype with few bits.
        noise_(std::max(1.0, std::ldexp(scale_, 3 - format.fraction_bits))),
        format_(format),
        bins_(bins),
        length_(length),
        layout_(layout),
        row_(row),
        seed_(recipe.seed),
        key_(mix(recipe.seed, row)),
        row_bits_(mix(~key_, 0)),
        chosen_column_(below(mix(~key_, 1), length)) {}

  void fill(int64_t column, std::span<double> values) const {
    // The commonest pattern is spared the choice at each element.
    if (pattern_ == Pattern::normal) {
      for (double& each : values) each = normal(mix(key_, column++)) * scale_;
    } else {
      for (double& each : values) each = value(column++);
    }
  }

  /// Brings what fill() gave within the recipe's values. A pattern is scaled as a whole, so that
  /// its ties, spikes and common offsets remain.
  void confine(int64_t column, std::span<double> values, DType dtype) const {
    if (values_ == ValueSet::any) return;
    const bool is_fraction = values_ == ValueSet::fractions;
    const double most =
        is_fraction ? 1 - std::ldexp(1.0, -1 - format_.fraction_bits) : kMostModerate;
    const double gain = std::min(1.0, most / peak_of(pattern_, scale_, noise_));
    for (double& each : values) {
      if (values_ == ValueSet::finite) {
        each = as_finite(each, dtype);
      } else if (is_fraction && pattern_ == Pattern::normal) {
        each = uniform(mix(key_, column++)) * std::min(scale_, most);
      } else if (std::isnan(each) || std::abs(each * gain) < kLeastModerate) {
        each = 0;
      } else {
        each = std::clamp((is_fraction ? std::abs(each) : each) * gain, -most, most);
      }
    }
  }

 private:
  static int level_of(const Recipe& recipe) {
    return recipe.values < ValueSet::moderate ? recipe.level
                                              : moderate_level(recipe.pattern, recipe.level);
  }

  double value(int64_t column) const {
    const uint64_t bits = mix(key_, column);
    const uint64_t choice = mix(bits, 0);
    switch (pattern_) {
      case Pattern::zeros: return 0;
      case Pattern::small_integers: return small_integer(column);
      case Pattern::balanced: return small_integer(column) - small_integer(length_ - 1 - column);
      case Pattern::normal: return normal(bits) * scale_;
      case Pattern::one_hot: return column == chosen_column_ ? significand(bits) * scale_ : 0;
      case Pattern::sparse: return below(choice, length_) < 4 ? significand(bits) * scale_ : 0;
      case Pattern::last_spike:
        return column == length_ - 1 ? (1 + uniform(bits)) * scale_ : normal(bits);
      case Pattern::spike:
        return column == (below(row_bits_, 4) == 0 ? 0 : chosen_column_)
                   ? (1 + uniform(bits)) * scale_
                   : normal(bits);
      case Pattern::ramp: return ramp(column);
      case Pattern::constant: return significand(row_bits_) * scale_;
      case Pattern::offset: return (1 + uniform(row_bits_)) * scale_ + normal(bits) * noise_;
      case Pattern::negative: return -scale_ - std::abs(normal(bits)) * noise_;
      case Pattern::wide: return wide(bits, choice);
      case Pattern::masked: return is_masked(column, choice) ? -HUGE_VAL : normal(bits);
      case Pattern::special: return special(column, bits, choice);
      case Pattern::subnormal:
        return std::ldexp(significand(bits),
                          format_.min_exponent() + level_ - 1 -
                              static_cast<int>(below(choice, format_.fraction_bits + 1)));
      case Pattern::huge:
        return std::ldexp(significand(bits) * format_.largest(),
                          -1 - static_cast<int>(below(choice, std::abs(level_) + 1)));
      case Pattern::in_bins:
        return position((1.1 * uniform(bits) - 0.05) * static_cast<double>(bins_.count));
      case Pattern::one_bin:
        return position(static_cast<double>(below(row_bits_, bins_.count)) + 0.25 +
                        uniform(bits) / 2);
      case Pattern::bin_edges: return near_edge(column, choice);
      case Pattern::indices: return static_cast<double>(index(column, bits, choice));
      case Pattern::signed_integers: return small_integer(column);
      case Pattern::moving_spikes: return moving_spike(bits, row_ * length_ + column);
      case Pattern::signs:
        return uniform(choice) >= scale_
                   ? 0
                   : std::copysign(std::ldexp(1, -level_ / 2), uniform(bits) - 0.5);
      case Pattern::positive: return (1 + 3 * uniform(bits)) * scale_;
      case Pattern::either_sign:
        return ((bits & 1) == 0 ? 1 : -1) * (1 + 3 * uniform(bits)) * scale_;
      case Pattern::scaled_rows: return normal(bits) * scale_ * (0.5 + 1.5 * uniform(row_bits_));
      case Pattern::first_column: return quiet(bits, column == 0);
      case Pattern::last_column: return quiet(bits, column == length_ - 1);
      case Pattern::first_row: return quiet(bits, row_ % layout_.height == 0);
      case Pattern::last_row: return quiet(bits, row_ % layout_.height == layout_.height - 1);
    }
    return 0;
  }

  double moving_spike(uint64_t bits, int64_t index) const {
    const auto [height, extent, stride] = layout_;
    const int64_t spacing = ceil_div(extent, int64_t{std::max(std::abs(level_), 1)});
    const int64_t place = index / stride % extent % spacing;
    const uint64_t spike = seed_ + index / stride / extent * stride + index % stride;
    if (place == below(spike, spacing)) return 8;
    if (level_ < 0) return 0;
    return quiet(bits, false) / (place == below(spike + 1, spacing) ? -4 : 4);
  }

  double quiet(uint64_t bits, bool is_spike) const {
    return 0x1p-6 * (is_spike ? (1 + uniform(bits)) * scale_ : 1 + uniform(bits) / 4);
  }

  double small_integer(int64_t column) const {
    return std::round((2 * uniform(mix(key_, column)) - 1) * scale_);
  }

  double ramp(int64_t column) const {
    const double along = static_cast<double>(column) / static_cast<double>(length_) - 0.5;
    return std::ldexp(level_ < 0 ? -along : along, std::abs(level_));
  }

  double wide(uint64_t bits, uint64_t choice) const {
    const int reach = std::min(std::abs(level_), format_.max_exponent - 1);
    return std::ldexp(significand(bits), static_cast<int>(below(choice, 2 * reach + 1)) - reach);
  }

  bool is_masked(int64_t column, uint64_t choice) const {
    switch (level_) {
      case 0: return column < chosen_column_;
      case 1: return column > chosen_column_;
      case 2: return below(choice, 2) == 0;
      default: return below(choice, length_) > 0;
    }
  }

  double special(int64_t column, uint64_t bits, uint64_t choice) const {
    constexpr std::array kSpecials{double{NAN}, HUGE_VAL, -HUGE_VAL, 0.0, -0.0};
    if (level_ == 4) return NAN;
    if (level_ >= 0 && level_ < 3)
      return column == chosen_column_ ? kSpecials.at(level_) : normal(bits);
    const int64_t which = below(choice, 2 * std::ssize(kSpecials));
    return which < std::ssize(kSpecials) ? kSpecials.at(which) : normal(bits);
  }

  int64_t index(int64_t column, uint64_t bits, uint64_t choice) const {
    // A prime, so that its multiples visit every position.
    constexpr uint64_t kStride = 2654435761;
    const int64_t count = std::max<int64_t>(bins_.count, 1);
    if (level_ == 0)
      return below((row_bits_ >> 32) + static_cast<uint64_t>(column) * kStride, count);
    if (level_ < 0)
      return column % 2 == 0 ? count - 1 - below(bits, std::min<int64_t>(count, 3))
                             : below(bits, count);
    if (level_ == 2) return below(mix(row_bits_, below(bits, 3)), count);
    if (level_ == 1 || below(choice, 8) > 0) return below(bits, count);
    if (level_ == 5) return below(bits, count) + ((bits >> 63) != 0 ? -1 : 1) * (int64_t{1} << 32);
    const std::array<int64_t, 6> outside{-1,        bins_.count,  INT32_MIN,
                                         INT32_MAX, -bins_.count, 65536 + bins_.count};
    return outside.at(below(bits, level_ == 3 ? 2 : std::ssize(outside)));
  }

  double position(double bin) const { return bins_.lo + bin * bins_.width; }

  /// Walks down from the top edge if the row can hold them all; otherwise takes both ends and then
  /// edges at random. Alternate walks round the product first, as an unfused kernel does.
  double near_edge(int64_t column, uint64_t choice) const {
    const int64_t reach = 1 + std::abs(level_);
    const int64_t group = column / (2 * reach + 1);
    const int64_t edges = bins_.count + 1;
    int64_t edge = bins_.count - group % edges;
    if (length_ / (2 * reach + 1) < edges && group > 0)
      edge = group == 1 ? 0 : below(choice, edges);
    const bool is_unfused = ((group / edges + row_bits_) & 1) != 0;
    const auto exact = static_cast<float>(position(static_cast<double>(edge)));
    const float unfused = bins_.lo + static_cast<float>(edge) * bins_.width;
    return step_ulps(is_unfused ? unfused : exact, column % (2 * reach + 1) - reach);
  }

  bool has_pattern_;
  Pattern pattern_;
  ValueSet values_;
  int level_;
  double scale_;
  double noise_;
  FloatFormat format_;
  Bins bins_;
  int64_t length_;
  Layout layout_;
  int64_t row_;
  uint64_t seed_;
  uint64_t key_;
  uint64_t row_bits_;
  int64_t chosen_column_;
};

}  // namespace

std::string_view name_of(Pattern pattern) { return kPatternNames[pattern]; }
std::optional<Pattern> parse_pattern(std::string_view name) { return kPatternNames.parse(name); }

Bins Bins::of(const BufferSpec& buffer, const Sizes& sizes, const Scalars& scalars) {
  Bins bins;
  // An axis of an empty buffer can be of any length, and the patterns reach past its end.
  if (!buffer.indexed_axis.empty())
    bins.count = std::min(extent_of(buffer.indexed_axis, sizes), int64_t{1} << 62);
  if (buffer.range) {
    bins.range = buffer.form ? buffer.form(sizes).range : buffer.range->at(sizes);
    bins.count = bins.range->max - bins.range->min + 1;
  }
  if (!buffer.binning) return bins;
  const auto value_of = [&](const Binning::Number& number) {
    const auto* name = std::get_if<std::string>(&number);
    return name ? scalars.at(*name) : std::get<float>(number);
  };
  bins.count = extent_of(buffer.binning->axis, sizes);
  bins.lo = value_of(buffer.binning->origin);
  bins.width = value_of(buffer.binning->width);
  return bins;
}

double as_finite(double value, DType dtype) {
  const FloatFormat format = format_of(dtype);
  const double smallest_normal = std::ldexp(1.0, format.min_exponent());
  const auto [least, most] = format.largest() < 1e6
                                 ? std::pair(std::max(1e-3, smallest_normal), 1e2)
                                 : std::pair(1e-6, 1e6);
  if (std::isnan(value) || value == 0) return std::isnan(value) ? 0 : value;
  if (std::isinf(value)) return round_to(dtype, std::copysign(most, value));
  const int exponent = std::ilogb(value);
  const int kept = std::clamp(exponent, std::ilogb(least), std::ilogb(most));
  const double scaled = round_to(dtype, std::ldexp(value, kept - exponent));
  if (std::abs(scaled) > most) return scaled / 2;
  return std::abs(scaled) < least ? scaled * 2 : scaled;
}

bool is_among(ValueSet values, double value, DType dtype) {
  switch (values) {
    case ValueSet::finite: return as_finite(value, dtype) == value;
    case ValueSet::moderate: return std::abs(value) <= kMostModerate;
    case ValueSet::fractions: return value >= 0 && value < 1;
    default: return true;
  }
}

HostTensor materialize(const Recipe& recipe, DType dtype, const Shape& shape, const Bins& bins) {
  HostTensor tensor(dtype, shape);
  const int64_t length = shape.empty() ? 1 : shape.back();
  const Layout layout(shape);
  const FloatFormat format = format_of(is_float(dtype) ? dtype : DType::f32);
  const bool takes_magnitudes =
      !is_float(dtype) && (recipe.pattern < Pattern::indices ||
                           (is_unsigned(dtype) && recipe.pattern == Pattern::signed_integers));
  parallel_ranges(tensor.size(), int64_t{1} << 16, [&](int64_t index, int64_t end) {
    std::array<double, 512> room;
    while (index < end) {
      const RowGenerator row(recipe, format, bins, index / length, length, layout);
      const int64_t column = index % length;
      const std::span values =
          std::span(room).first(std::min({length - column, end - index, std::ssize(room)}));
      row.fill(column, values);
      if (is_float(dtype)) row.confine(column, values, dtype);
      if (takes_magnitudes)
        std::ranges::transform(values, values.begin(), [](double x) { return std::abs(x); });
      if (bins.range) keep_within(*bins.range, recipe.pattern, values);
      tensor.set(index, values);
      index += std::ssize(values);
    }
  });
  return tensor;
}

}  // namespace assay
