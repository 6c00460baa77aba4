#include "core/sim/tensor_cores.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/scalar.h"
#include "core/sim/vectors.h"

namespace assay::sim {
namespace {

using namespace fragments;

/// Terms are lined up by their exponents, and keep this many bits below the largest.
constexpr int kKeptBits = 25;
constexpr int kLeastAlignment = -133;
/// So low that even a product with it lines up nothing.
constexpr int kExponentOfZero = -1000;

/// Numbers as a significand of magnitude under 2, and an exponent, eight to an item. A subnormal
/// has the least normal exponent. What is not finite counts as 0 here.
template <size_t Count>
struct Terms {
  std::array<EightFloats, Count / 8> significands;
  std::array<EightInts, Count / 8> exponents;
  bool are_finite;

  Terms(DType dtype, const std::array<uint32_t, Count>& elements) {
    const FloatFormat format = format_of(dtype);
    const auto unused_bits = static_cast<int>(32 - 8 * size_of(dtype));
    const int leading_one = 1 << format.fraction_bits;
    const auto unit = std::bit_cast<float>((127 - format.fraction_bits) << 23);
    EightInts specials{};
    for (size_t i = 0; i < exponents.size(); ++i) {
      EightInts bits;
      std::memcpy(&bits, &elements[8 * i], sizeof bits);
      const EightInts field = (bits >> format.fraction_bits) & (2 * format.max_exponent + 1);
      const EightInts is_special = field > 2 * format.max_exponent;
      const EightInts digits =
          ((bits & (leading_one - 1)) | ((field > 0) & leading_one)) & ~is_special;
      const EightInts signed_digits = (bits << unused_bits) < 0 ? -digits : digits;
      significands[i] = __builtin_convertvector(signed_digits, EightFloats) * unit;
      exponents[i] = digits == 0 ? kExponentOfZero : (field > 0 ? field : 1) - format.max_exponent;
      specials |= is_special;
    }
    are_finite = any_bits(__builtin_convertvector(specials, EightWords)) == 0;
  }

  float significand(int index) const { return significands[index / 8][index % 8]; }
  int exponent(int index) const { return exponents[index / 8][index % 8]; }
};

/// Adds terms in units of the last kept bit, cut short. Their exponents count from that bit.
void add_lined_up(EightInts& totals, const EightFloats& significands, const EightInts& exponents) {
  const EightInts fields = (exponents > -127 ? exponents + 127 : 0) << 23;
  EightFloats scales;
  std::memcpy(&scales, &fields, sizeof scales);
  totals += __builtin_convertvector(significands * scales, EightInts);
}

uint32_t cut_to_f32(double sum) {
  const auto nearest = static_cast<float>(sum);
  // These are floats so that a loop of this vectorises.
  const auto went_up = static_cast<float>(std::abs(nearest) > std::abs(sum) ? 1.0 : 0.0);
  const auto fits = static_cast<float>(std::abs(sum) < 0x1p128 ? 1.0 : 0.0);
  const uint32_t bits = std::bit_cast<uint32_t>(nearest) - static_cast<int>(went_up * fits);
  return bits << 1 == 0 ? 0 : bits;
}

template <int Rows, int Columns>
using Matrix = std::array<uint32_t, static_cast<size_t>(Rows) * Columns>;

/// Calls visit(place, row, column) for each sum.
template <class Visit>
void for_each_sum(Visit visit) {
  for (int lane = 0; lane < kSumLanes; ++lane) {
    for (int thread = 0; thread < kWarpSize; ++thread)
      visit(Place{thread, lane}, row_of_sum(thread, lane), column_of_sum(thread, lane));
  }
}

/// All are row-major. Gives false if some element is not finite, and was taken for 0.
bool add_products(DType dtype, const Matrix<kRows, kDepth>& left,
                  const Matrix<kDepth, kColumns>& right, Matrix<kRows, kColumns>& sums) {
  const Terms a(dtype, left);
  const Terms b(dtype, right);
  const Terms c(DType::f32, sums);
  using Numbers = std::array<int, size_t{kRows} * kColumns>;
  Numbers all_products;
  Numbers all_starts;
  Numbers all_last_bits;
  for (int row = 0; row < kRows; ++row) {
    EightInts alignments = c.exponents[row] > kLeastAlignment ? c.exponents[row] : kLeastAlignment;
    for (int step = 0; step < kDepth; ++step) {
      const EightInts exponents = a.exponent(row * kDepth + step) + b.exponents[step];
      alignments = exponents > alignments ? exponents : alignments;
    }
    const EightInts last_bits = alignments - kKeptBits;
    // Sixteen products, each under 2^27, fit in 32 bits.
    EightInts products{};
    for (int step = 0; step < kDepth; ++step) {
      add_lined_up(products, a.significand(row * kDepth + step) * b.significands[step],
                   a.exponent(row * kDepth + step) + b.exponents[step] - last_bits);
    }
    EightInts starts{};
    add_lined_up(starts, c.significands[row], c.exponents[row] - last_bits);
    std::memcpy(&all_products[size_t{kColumns} * row], &products, sizeof products);
    std::memcpy(&all_starts[size_t{kColumns} * row], &starts, sizeof starts);
    std::memcpy(&all_last_bits[size_t{kColumns} * row], &last_bits, sizeof last_bits);
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    const auto field = static_cast<uint32_t>(all_last_bits[i] + 1023);
    sums[i] = cut_to_f32((static_cast<double>(all_products[i]) + all_starts[i]) *
                         std::bit_cast<double>(uint64_t{field} << 52));
  }
  return a.are_finite && b.are_finite && c.are_finite;
}

void set_special_sums(DType dtype, const Fragments& left, const Fragments& right,
                      const Fragments& sums, Fragments& result) {
  for_each_sum([&](Place place, int row, int column) {
    double sum = Scalar{DType::f32, sums[place]}.to_double();
    for (int step = 0; step < kDepth; ++step) {
      sum += Scalar{dtype, left[of_left(row, step)]}.to_double() *
             Scalar{dtype, right[of_right(step, column)]}.to_double();
    }
    if (!std::isfinite(sum)) result[place] = std::isnan(sum) ? 0x7fffffff : cut_to_f32(sum);
  });
}

void spread_taints(const Fragments& left, const Fragments& right, const Fragments& sums,
                   Fragments& result) {
  std::array<Taint, kRows> rows;
  std::array<Taint, kColumns> columns;
  const auto keep = [](Taint& line, Taint taint) { line = taint ? taint : line; };
  for (int step = 0; step < kDepth; ++step) {
    for (int i = 0; i < kRows; ++i) keep(rows[i], left.taint(of_left(i, step)));
    for (int j = 0; j < kColumns; ++j) keep(columns[j], right.taint(of_right(step, j)));
  }
  for_each_sum([&](Place place, int row, int column) {
    for (const Taint taint : {columns[column], rows[row], sums.taint(place)})
      result.set_taint(place, taint);
  });
}

/// For each element of a row-major matrix, the place that holds it.
template <int Rows, int Columns>
constexpr auto places_of(Place (*place_of)(int, int)) {
  std::array<Place, static_cast<size_t>(Rows) * Columns> places{};
  for (int i = 0; i < Rows * Columns; ++i) places[i] = place_of(i / Columns, i % Columns);
  return places;
}

// The sums lie as the first eight columns of the left factor do.
constexpr auto kLeftPlaces = places_of<kRows, kDepth>(of_left);
constexpr auto kRightPlaces = places_of<kDepth, kColumns>(of_right);
constexpr auto kSumPlaces = places_of<kRows, kColumns>(of_left);

template <size_t Count>
std::array<uint32_t, Count> gathered(const Fragments& matrix,
                                     const std::array<Place, Count>& places) {
  std::array<uint32_t, Count> elements;
#pragma GCC unroll 256
  for (size_t i = 0; i < Count; ++i) elements[i] = matrix[places[i]];
  return elements;
}

}  // namespace

Fragments multiply_fragments(DType dtype, const Fragments& left, const Fragments& right,
                             const Fragments& sums) {
  Fragments result;
  const bool are_finite = vectorized([&] {
    Matrix<kRows, kColumns> totals = gathered(sums, kSumPlaces);
    const bool is_exact =
        add_products(dtype, gathered(left, kLeftPlaces), gathered(right, kRightPlaces), totals);
#pragma GCC unroll 128
    for (size_t i = 0; i < totals.size(); ++i) result[kSumPlaces[i]] = totals[i];
    return is_exact;
  });
  if (!are_finite) set_special_sums(dtype, left, right, sums, result);
  if (left.has_taints() || right.has_taints() || sums.has_taints())
    spread_taints(left, right, sums, result);
  return result;
}

Fragments distribute_rows(const Fragments& rows, bool transposed) {
  static constexpr auto kPlain = places_of<kLeftLanes, kWarpSize>(
      [](int lane, int thread) { return source_of({thread, lane}, false); });
  static constexpr auto kTransposed = places_of<kLeftLanes, kWarpSize>(
      [](int lane, int thread) { return source_of({thread, lane}, true); });
  const auto& sources = transposed ? kTransposed : kPlain;
  Fragments result;
  for (int lane = 0; lane < kLeftLanes; ++lane) {
    for (int thread = 0; thread < kWarpSize; ++thread)
      result[{thread, lane}] = rows[sources[lane * kWarpSize + thread]];
  }
  for (int i = 0; rows.has_taints() && i < std::ssize(sources); ++i)
    result.set_taint({i % kWarpSize, i / kWarpSize}, rows.taint(sources[i]));
  return result;
}

}  // namespace assay::sim
