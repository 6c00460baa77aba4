#include "properties/generators.h"

#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

#include "core/base/integer.h"

namespace assay::gen {
namespace {

namespace g = rc::gen;

/// Each power of two is as likely as the next.
rc::Gen<int64_t> log_uniform(int64_t high) {
  return g::mapcat(between(1, std::max(1, ceil_log2(high))), [](int64_t bits) {
    return between((int64_t{1} << (bits - 1)) + 1, int64_t{1} << bits);
  });
}

rc::Gen<int64_t> or_neighbour(const rc::Gen<int64_t>& centre) {
  return g::mapcat(centre, [](int64_t value) { return between(value - 1, value + 1); });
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

rc::Gen<int64_t> between(int64_t low, int64_t high) { return g::inRange(low, high + 1); }

rc::Gen<int64_t> size(const SizeRange& range) {
  const int64_t high = range.max;
  const auto multiple = g::mapcat(g::elementOf(range.strides), [](int64_t stride) {
    return g::map(between(1, 4), [=](int64_t count) { return count * stride; });
  });
  const auto power = g::map(between(2, std::max(2, ceil_log2(high))),
                            [](int64_t bits) { return int64_t{1} << bits; });
  const auto prime =
      g::element<int64_t>(2, 3, 5, 7, 13, 31, 61, 97, 127, 251, 257, 509, 1021, 4099, 8191, 65537);
  const auto wanted = g::weightedOneOf<int64_t>({{2, g::just<int64_t>(0)},
                                                 {3, g::just<int64_t>(1)},
                                                 {20, between(2, 16)},
                                                 {10, prime},
                                                 {35, or_neighbour(multiple)},
                                                 {10, or_neighbour(power)},
                                                 {15, log_uniform(std::min<int64_t>(high, 4096))},
                                                 {2, between(high - 1, high)},
                                                 {3, between(high / 2, high)}});
  return g::mapcat(wanted, [=](int64_t value) -> rc::Gen<int64_t> {
    if (value > high) {
      // A low bound is that of a table, which shows an overrun only when it is full.
      const auto near_top = between(std::max(range.min, high - high / 2), high);
      return high <= 4096 ? g::oneOf(near_top, g::just(int64_t{high})) : near_top;
    }
    return g::just(int64_t{std::max(value, range.min)});
  });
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

rc::Gen<Recipe> recipe(const OpSignature& op, const BufferSpec& buffer) {
  static const auto counts = pattern(Pattern::small_integers, 4, 20);
  static const auto binned = g::weightedOneOf<Recipe>({{5, pattern(Pattern::bin_edges, 0, 1)},
                                                       {2, pattern(Pattern::in_bins, 0, 0)},
                                                       {1, pattern(Pattern::one_bin, 0, 0)},
                                                       {2, vector_values()}});
  // Extreme rows usually sit among ordinary ones, so that the case still decides something.
  static const auto matrix = g::weightedOneOf<Recipe>(
      {{3, in_some_rows(ordinary(), 36)}, {1, in_some_rows(extreme(), 2)}});
  static const auto vector = vector_values();
  // A special value here would cover up the main input's.
  static const auto weights =
      g::weightedOneOf<Recipe>({{3, pattern(Pattern::normal, 0, 0)}, {1, vector}});

  static const auto positions = pattern(Pattern::indices, 0, 4);

  if (!buffer.indexed_axis.empty()) return positions;
  // One that follows the subject's dtype is for an outside kernel, which may hide any op's faults.
  if (op.is_program() && !buffer.fixed_dtype) return g::oneOf(program_values(DType::f32), matrix);
  if (op.is_program()) return program_values(*buffer.fixed_dtype);
  if (buffer.role == BufferRole::accumulator) return counts;
  if (op.is_binning()) return binned;
  if (buffer.axes.size() > 1) return matrix;
  return buffer.axes == op.main_input().axes ? vector : weights;
}

rc::Gen<Recipe> program_values(DType dtype) {
  static const auto truths = pattern(Pattern::signed_integers, 0, 0);
  static const auto integers =
      g::weightedOneOf<Recipe>({{12, pattern(Pattern::signed_integers, 0, 6)},
                                {2, pattern(Pattern::signed_integers, 7, 31)},
                                {1, pattern(Pattern::signed_integers, 32, 64)}});
  static const auto floats =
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
