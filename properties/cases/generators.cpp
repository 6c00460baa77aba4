#include "properties/cases/generators.h"

#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

#include "core/base/util/integer.h"

namespace assay::gen {
namespace {

namespace g = rc::gen;

/// Sizes are drawn several times for each case, within ranges that differ. Combinators would have
/// to be built anew each time, which costs more than running a small case.
class SizeDraw {
 public:
  SizeDraw(const rc::Random& random, const SizeRange& range) : random_(random), range_(range) {}

  int64_t size() {
    const int64_t high = range_.max;
    if (range_.spacing && !range_.spacing->choices.empty()) return listed();
    int64_t value = wanted();
    if (range_.spacing && value < range_.min) value = range_.min + value * range_.spacing->step;
    if (value <= high) return std::max(value, range_.min);
    // A low bound is that of a table, which shows an overrun only when it is full.
    if (high <= 4096 && within(0, 1) == 0) return high;
    return within(std::max(range_.min, high - high / 2), high);
  }

 private:
  int64_t within(int64_t low, int64_t high) { return gen::within(random_.next(), low, high); }
  int64_t among(std::span<const int64_t> items) { return items[within(0, std::ssize(items) - 1)]; }
  int64_t or_neighbour(int64_t centre) { return within(centre - 1, centre + 1); }

  int64_t listed() {
    std::vector<int64_t> choices = range_.spacing->choices;
    std::erase_if(choices, [&](int64_t choice) { return !range_.contains(choice); });
    return choices.empty() ? range_.max : among(choices);
  }

  int64_t wanted() {
    static constexpr std::array<int64_t, 16> kPrimes{2,   3,   5,   7,   13,   31,   61,   97,
                                                     127, 251, 257, 509, 1021, 4099, 8191, 65537};
    const int64_t high = range_.max;
    int64_t point = within(0, 99);
    const auto in_percent = [&](int share) { return (point -= share) < 0; };
    if (in_percent(2)) return 0;
    if (in_percent(3)) return 1;
    if (in_percent(20)) return within(2, 16);
    if (in_percent(10)) return among(kPrimes);
    if (in_percent(35)) {
      const int64_t stride = among(range_.strides);
      return or_neighbour(within(1, 4) * stride);
    }
    if (in_percent(10)) return or_neighbour(int64_t{1} << within(2, std::max(2, ceil_log2(high))));
    if (in_percent(15)) {
      // Each power of two is as likely as the next.
      const int64_t bits = within(1, std::max(1, ceil_log2(std::min<int64_t>(high, 4096))));
      return within((int64_t{1} << (bits - 1)) + 1, int64_t{1} << bits);
    }
    return in_percent(2) ? within(high - 1, high) : within(high / 2, high);
  }

  rc::Random random_;
  const SizeRange& range_;
};

// RapidCheck's inRange needs a part of its archive that cannot go into a shared library.
rc::Gen<int64_t> between(int64_t low, int64_t high) {
  return [=](rc::Random random, int /*size*/) {
    return rc::shrinkable::just(gen::within(random.next(), low, high));
  };
}

/// Positive, with a full significand and an exponent in [low, high].
rc::Gen<float> magnitude(int low, int high) {
  return g::mapcat(between(low, high), [](int64_t exponent) {
    return g::map(between(1 << 23, (1 << 24) - 1), [=](int64_t significand) {
      return std::ldexp(static_cast<float>(significand), static_cast<int>(exponent) - 23);
    });
  });
}

rc::Gen<float> either_sign(const rc::Gen<float>& positive) {
  return g::oneOf(positive, g::map(positive, std::negate()));
}

rc::Gen<Recipe> pattern(Pattern which, int low, int high) {
  return g::map(between(low, high),
                [=](int64_t level) { return Recipe{which, static_cast<int>(level)}; });
}

rc::Gen<Recipe> in_some_rows(const rc::Gen<Recipe>& recipes, size_t weight_of_all_rows) {
  const auto periods = g::weightedElement<int>({{weight_of_all_rows, 1}, {6, 2}, {3, 3}});
  return g::mapcat(periods, [=](int period) {
    return g::map(recipes, [=](Recipe recipe) {
      recipe.period = period;
      return recipe;
    });
  });
}

rc::Gen<Recipe> ordinary() {
  return g::weightedOneOf<Recipe>(
      {{3, pattern(Pattern::normal, 0, 0)},
       {3, pattern(Pattern::normal, -12, 7)},
       {2, pattern(Pattern::small_integers, 0, 5)},
       {2, pattern(Pattern::balanced, 0, 3)},
       {1, pattern(Pattern::one_hot, -4, 7)},
       {1, pattern(Pattern::sparse, -4, 7)},
       {2, pattern(Pattern::last_spike, 3, 8)},
       // Far enough from the rest that exp overflows unless the maximum is right.
       {2, pattern(Pattern::spike, 7, 13)},
       {1, pattern(Pattern::negative, 7, 20)},
       {1, pattern(Pattern::ramp, -9, 9)},
       {2, pattern(Pattern::offset, 3, 13)},
       {2, pattern(Pattern::negative, 0, 10)},
       {2, pattern(Pattern::wide, 2, 40)},
       {2, pattern(Pattern::masked, 0, 3)}});
}

/// Data for which some ops allow any result.
rc::Gen<Recipe> extreme() {
  return g::weightedOneOf<Recipe>({{2, pattern(Pattern::constant, -8, 12)},
                                   {1, pattern(Pattern::wide, 40, 126)},
                                   {3, pattern(Pattern::special, 0, 4)},
                                   {2, pattern(Pattern::subnormal, 0, 4)},
                                   {2, pattern(Pattern::huge, 0, 8)}});
}

rc::Gen<Recipe> vector_values() {
  return g::weightedOneOf<Recipe>({{2, ordinary()}, {1, extreme()}});
}

}  // namespace

rc::Gen<int64_t> size(const SizeRange& range) {
  return [range](const rc::Random& random, int /*size*/) {
    return rc::shrinkable::just(SizeDraw(random, range).size());
  };
}

rc::Gen<float> scalar(ScalarRole role) {
  switch (role) {
    case ScalarRole::factor:
      return g::weightedOneOf<float>({{3, g::element(0.0F, 1.0F, -1.0F, 2.0F, 0.5F, 0.1F)},
                                      {6, either_sign(magnitude(-4, 4))},
                                      {1, either_sign(magnitude(-149, 127))}});
    case ScalarRole::epsilon:
      return g::weightedElement<float>(
          {{12, 1e-5F}, {4, 1e-6F}, {2, 1e-12F}, {3, 1e-3F}, {3, 0.5F}, {1, 0.0F}});
    case ScalarRole::bin_origin:
      return g::weightedOneOf<float>({{5, g::element(0.0F, 0.0F, 0.1F, 1.0F, -1.0F, -0.3F)},
                                      {4, either_sign(magnitude(-6, 12))},
                                      {1, either_sign(magnitude(-149, 127))}});
    default:
      return g::weightedOneOf<float>({{4, g::element(0.1F, 0.01F, 0.3F, 1.1F, 1.0F / 3, 0.7F)},
                                      {1, g::element(1.0F, 0.5F, 0.125F, 3.0F)},
                                      {4, magnitude(-10, 6)},
                                      {1, magnitude(-149, 127)}});
  }
}

// Each thread has its own, since a draw changes their counts of references.
rc::Gen<Recipe> recipe(const OpSignature& op, const BufferSpec& buffer) {
  thread_local const auto counts = pattern(Pattern::small_integers, 4, 20);
  thread_local const auto binned = g::weightedOneOf<Recipe>({{5, pattern(Pattern::bin_edges, 0, 1)},
                                                             {2, pattern(Pattern::in_bins, 0, 0)},
                                                             {1, pattern(Pattern::one_bin, 0, 0)},
                                                             {2, vector_values()}});
  // Extreme rows usually sit among ordinary ones, so that the case still decides something.
  thread_local const auto matrix = g::weightedOneOf<Recipe>(
      {{3, in_some_rows(ordinary(), 36)}, {1, in_some_rows(extreme(), 2)}});
  thread_local const auto vector = vector_values();
  // A special value here would cover up the main input's.
  thread_local const auto weights =
      g::weightedOneOf<Recipe>({{3, pattern(Pattern::normal, 0, 0)}, {1, vector}});

  thread_local const auto positions = pattern(Pattern::indices, 0, 4);

  thread_local const auto wide_positions = pattern(Pattern::indices, 0, 5);
  if (!buffer.indexed_axis.empty() && buffer.fixed_dtype == DType::i64) return wide_positions;
  if (!buffer.indexed_axis.empty() || buffer.range) return positions;
  if (const DType dtype = buffer.dtype(DType::f32);
      buffer.role == BufferRole::input && !is_float(dtype))
    return program_values(dtype);
  if (buffer.binning) return binned;
  if (buffer.values >= ValueRange::both) return g::oneOf(program_values(DType::f32), matrix);
  if (buffer.values == ValueRange::gentle) return program_values(DType::f32);
  if (buffer.role == BufferRole::accumulator) return counts;
  if (buffer.axes.size() > 1) return matrix;
  return buffer.axes == op.main_input().axes ? vector : weights;
}

rc::Gen<Recipe> program_values(DType dtype) {
  thread_local const auto truths = pattern(Pattern::signed_integers, 0, 0);
  thread_local const auto integers =
      g::weightedOneOf<Recipe>({{12, pattern(Pattern::signed_integers, 0, 6)},
                                {2, pattern(Pattern::signed_integers, 7, 31)},
                                {1, pattern(Pattern::signed_integers, 32, 64)}});
  thread_local const auto floats =
      g::weightedOneOf<Recipe>({{20, pattern(Pattern::normal, -2, 1)},
                                {8, pattern(Pattern::positive, -2, 0)},
                                {8, pattern(Pattern::signed_integers, 0, 3)},
                                {2, in_some_rows(pattern(Pattern::special, 3, 4), 2)},
                                {3, in_some_rows(vector_values(), 2)}});
  if (is_float(dtype)) return floats;
  return dtype == DType::i1 ? truths : integers;
}

rc::Gen<Recipe> probe() {
  return g::weightedOneOf<Recipe>(
      {{3, pattern(Pattern::small_integers, 0, 4)}, {1, pattern(Pattern::sparse, -2, 2)}});
}

rc::Gen<int64_t> offset() { return g::element<int64_t>(1, 1, 2, 3, 4, 5, 7); }

}  // namespace assay::gen
