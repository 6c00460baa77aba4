// A vector here holds the eight columns of a tile in the order 0, 2, 4, 6, 1, 3, 5, 7, since that
// is how a row's four lanes hold them in their two registers.

#include "core/sim/aligned_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/scalar.h"

namespace assay::sim {
namespace {

constexpr int kTileSide = 8;
constexpr int kLanesInRow = 4;
constexpr int kTileSums = kTileSide * kTileSide;
/// The most elements that one lane has of a row: two registers of fp8.
constexpr int kMostPerLane = 8;
/// So low that even a product with it lines up nothing.
constexpr int kExponentOfZero = -1000;

/// How the elements lie in a word.
struct Encoding {
  DType dtype;
  int bits;
  /// The low bits of each that count for nothing.
  int ignored_bits = 0;

  static Encoding of(Element element) {
    if (element == Element::tf32) return {DType::f32, 32, 13};
    constexpr std::array kDTypes{DType::f16,  DType::bf16, DType::f32,
                                 DType::e4m3, DType::e5m2, DType::f32};
    return {kDTypes.at(static_cast<size_t>(element)), bits_in(element)};
  }
  int per_word() const { return 32 / bits; }
  double value_in(uint32_t word, int index) const {
    const uint32_t own = word << (32 - bits * (index + 1)) >> (32 - bits);
    return Scalar{dtype, own >> ignored_bits << ignored_bits}.to_double();
  }
};

/// Eight numbers, each a significand of magnitude under 2 and an exponent. A subnormal has the
/// least normal exponent. What is not finite counts as 0 here.
struct EightTerms {
  EightFloats significands;
  EightInts exponents;
};

class TermDecoder {
 public:
  explicit TermDecoder(Encoding encoding)
      : bits_(encoding.bits),
        format_(format_of(encoding.dtype)),
        kept_(((1U << (bits_ - 1)) - 1) >> encoding.ignored_bits << encoding.ignored_bits),
        field_mask_((1 << (bits_ - 1 - format_.fraction_bits)) - 1),
        least_special_(format_.has_infinity ? field_mask_ << format_.fraction_bits
                                            : static_cast<int>(kept_)) {}

  /// Takes the element of this index from each word.
  void decode(const EightWords& words, int index, EightTerms& terms) {
    const int leading_one = 1 << format_.fraction_bits;
    const auto unit = std::bit_cast<float>((127 - format_.fraction_bits) << 23);
    const auto magnitude = __builtin_convertvector((words >> (bits_ * index)) & kept_, EightInts);
    const EightInts is_negative =
        __builtin_convertvector(words << (32 - bits_ * (index + 1)), EightInts) < 0;
    const EightInts field = magnitude >> format_.fraction_bits;
    const EightInts is_special = magnitude >= least_special_;
    const EightInts digits =
        ((magnitude & (leading_one - 1)) | ((field > 0) & leading_one)) & ~is_special;
    terms.significands =
        __builtin_convertvector(is_negative ? -digits : digits, EightFloats) * unit;
    terms.exponents = digits == 0 ? kExponentOfZero : (field > 0 ? field : 1) - field_mask_ / 2;
    specials_ |= is_special;
  }
  /// Whether it has met what is not finite, since the last call.
  bool take_specials() {
    const bool has_any = any_bits(__builtin_convertvector(specials_, EightWords)) != 0;
    specials_ = EightInts{};
    return has_any;
  }

 private:
  int bits_;
  FloatFormat format_;
  uint32_t kept_;
  int field_mask_;
  int least_special_;
  EightInts specials_{};
};

/// A tile's rows of the left factor, as deep as one alignment goes. Item [i][row / 2] has the ith
/// element that each lane holds of that row and its neighbour.
using LeftTerms = std::array<std::array<EightTerms, kTileSide / 2>, kMostPerLane>;
/// Likewise for the right factor: item [i][lane] has the ith element of that lane in each column.
using RightTerms = std::array<std::array<EightTerms, kLanesInRow>, kMostPerLane>;
/// Row by row, in the order of a vector.
using TileSums = std::array<uint32_t, kTileSums>;

/// Adds terms in units of the last kept bit, cut short. `fields` are their exponents counted from
/// that bit, with the bias of an f32.
void add_lined_up(EightInts& totals, const EightFloats& significands, const EightInts& fields) {
  const EightInts bits = (fields > 0 ? fields : 0) << 23;
  EightFloats scales;
  std::memcpy(&scales, &bits, sizeof scales);
  totals += __builtin_convertvector(significands * scales, EightInts);
}

uint32_t cut_to_f32(double sum, uint32_t kept) {
  const auto nearest = static_cast<float>(sum);
  // These are floats so that a loop of this vectorises.
  const auto went_up = static_cast<float>(std::abs(nearest) > std::abs(sum) ? 1.0 : 0.0);
  const auto fits = static_cast<float>(std::abs(sum) < 0x1p128 ? 1.0 : 0.0);
  const uint32_t bits =
      (std::bit_cast<uint32_t>(nearest) - static_cast<int>(went_up * fits)) & kept;
  return bits << 1 == 0 ? 0 : bits;
}

uint32_t round_to_f16(double sum) {
  // To add this much leaves just the digits of an f16.
  const double magnitude = std::min(std::abs(sum), 0x1p16);
  const auto power = std::bit_cast<uint64_t>(std::max(magnitude, 0x1p-14)) >> 52 << 52;
  const double rounder = std::bit_cast<double>(power) * 0x1p42;
  const auto rounded = static_cast<float>(magnitude + rounder - rounder);
  const uint32_t normal = (std::bit_cast<uint32_t>(rounded) >> 13) - ((127 - 15) << 10);
  const uint32_t bits = rounded < 0x1p-14F ? static_cast<int>(rounded * 0x1p24F) : normal;
  return bits == 0 ? 0 : bits | (std::bit_cast<uint32_t>(static_cast<float>(sum)) >> 31 << 15);
}

class AlignedProduct {
 public:
  AlignedProduct(const MatrixProduct& product, const Alignment& alignment,
                 std::span<const Row* const> left, std::span<const Row* const> right,
                 std::span<Row* const> sums)
      : product_(product),
        alignment_(alignment),
        left_(left),
        right_(right),
        sums_(sums),
        depth_(std::min(alignment.depth, product.depth)),
        per_word_(32 / bits_in(product.left)) {}

  void add() {
    constexpr int kMostRows = 4;
    TermDecoder of_left(Encoding::of(product_.left));
    TermDecoder of_right(Encoding::of(product_.right));
    TermDecoder of_sums(Encoding::of(product_.sums));
    std::array<LeftTerms, kMostRows> rows;
    RightTerms columns;
    for (int step = 0; step < product_.depth; step += depth_) {
      for (int row = 0; row < product_.rows; ++row) decode_left(of_left, row, step, rows[row]);
      const bool has_special_rows = of_left.take_specials();
      for (int column = 0; column < product_.columns; ++column) {
        decode_right(of_right, column, step, columns);
        const bool has_special_factors = of_right.take_specials() || has_special_rows;
        for (int row = 0; row < product_.rows; ++row) {
          const TileSums before = read_sums(row, column);
          TileSums after = add_tile(rows[row], columns, of_sums, before);
          if (of_sums.take_specials() || has_special_factors)
            set_special_sums(row, column, step, before, after);
          write_sums(row, column, after);
        }
      }
    }
  }

 private:
  /// Where a tile has the sum that this lane holds first or second.
  static int place_of(int lane, int which) {
    return lane / kLanesInRow * kTileSide + which * kLanesInRow + lane % kLanesInRow;
  }

  void decode_left(TermDecoder& decoder, int row, int step, LeftTerms& terms) const {
    for (int deep = 0; deep < depth_; ++deep) {
      const Words& own = left_[product_.left_at(row, step + deep)]->low;
      for (size_t pair = 0; pair < kTileSide / 2; ++pair) {
        EightWords words;
        std::memcpy(&words, &own[kTileSide * pair], sizeof words);
        for (int i = 0; i < per_word_; ++i)
          decoder.decode(words, i, terms[deep * per_word_ + i][pair]);
      }
    }
  }

  void decode_right(TermDecoder& decoder, int column, int step, RightTerms& terms) const {
    for (int deep = 0; deep < depth_; ++deep) {
      for (int lane = 0; lane < kLanesInRow; ++lane) {
        const uint32_t* own = &right_[product_.right_at(column, step + deep)]->low[lane];
        const EightWords words{own[0], own[8], own[16], own[24], own[4], own[12], own[20], own[28]};
        for (int i = 0; i < per_word_; ++i)
          decoder.decode(words, i, terms[deep * per_word_ + i][lane]);
      }
    }
  }

  TileSums read_sums(int row, int column) const {
    const int first = product_.sums_at(row, column);
    const Words& even = sums_[first]->low;
    Words odd = sums_[first + product_.registers_in_tile() - 1]->low;
    if (product_.sums == Element::f16) {
      for (uint32_t& word : odd) word >>= 16;
    }
    TileSums tile;
    for (int lane = 0; lane < kWarpSize; lane += kLanesInRow) {
      std::memcpy(&tile[place_of(lane, 0)], &even[lane], kLanesInRow * sizeof(uint32_t));
      std::memcpy(&tile[place_of(lane, 1)], &odd[lane], kLanesInRow * sizeof(uint32_t));
    }
    return tile;
  }

  void write_sums(int row, int column, const TileSums& tile) const {
    const int first = product_.sums_at(row, column);
    Words& even = sums_[first]->low;
    Words odd;
    for (int lane = 0; lane < kWarpSize; lane += kLanesInRow) {
      std::memcpy(&even[lane], &tile[place_of(lane, 0)], kLanesInRow * sizeof(uint32_t));
      std::memcpy(&odd[lane], &tile[place_of(lane, 1)], kLanesInRow * sizeof(uint32_t));
    }
    if (product_.sums != Element::f16) {
      sums_[first + 1]->low = odd;
      return;
    }
    for (int lane = 0; lane < kWarpSize; ++lane) even[lane] |= odd[lane] << 16;
  }

  TileSums add_tile(const LeftTerms& rows, const RightTerms& columns, TermDecoder& of_sums,
                    const TileSums& before) const {
    const int count = depth_ * per_word_;
    // Nothing is kept below 2^-156 up to Ada, nor below 2^-158 from Hopper on.
    const int least_alignment = -108 - std::max(alignment_.kept_bits, 24);
    // Sixteen products, each under 2^27, fit in 32 bits. Any more go with the sum so far.
    std::array<std::array<int, kTileSums>, 2> totals;
    std::array<int, kTileSums> last_bits;
    for (int row = 0; row < kTileSide; ++row) {
      EightWords words;
      std::memcpy(&words, &before[size_t{kTileSide} * row], sizeof words);
      EightTerms start;
      of_sums.decode(words, 0, start);
      const int first = row % 2 * kLanesInRow;
      EightInts top = start.exponents > least_alignment ? start.exponents : least_alignment;
      for (int i = 0; i < count; ++i) {
        for (int lane = 0; lane < kLanesInRow; ++lane) {
          const EightInts own =
              rows[i][row / 2].exponents[first + lane] + columns[i][lane].exponents;
          top = own > top ? own : top;
        }
      }
      const EightInts last = top - alignment_.kept_bits;
      const EightInts bias = 127 - last;
      const auto add_products = [&](EightInts& total, int begin, int end) {
        for (int i = begin; i < end; ++i) {
          const EightTerms& own = rows[i][row / 2];
          for (int lane = 0; lane < kLanesInRow; ++lane) {
            add_lined_up(total, own.significands[first + lane] * columns[i][lane].significands,
                         own.exponents[first + lane] + columns[i][lane].exponents + bias);
          }
        }
      };
      EightInts some{};
      EightInts rest{};
      add_products(some, 0, std::min(count, kMostPerLane / 2));
      add_products(rest, kMostPerLane / 2, count);
      add_lined_up(rest, start.significands, start.exponents + bias);
      std::memcpy(&totals[0][size_t{kTileSide} * row], &some, sizeof some);
      std::memcpy(&totals[1][size_t{kTileSide} * row], &rest, sizeof rest);
      std::memcpy(&last_bits[size_t{kTileSide} * row], &last, sizeof last);
    }
    const auto exact = [&](size_t i) {
      const auto field = static_cast<uint32_t>(last_bits[i] + 1023);
      return (static_cast<double>(totals[0][i]) + totals[1][i]) *
             std::bit_cast<double>(uint64_t{field} << 52);
    };
    TileSums after;
    if (product_.sums == Element::f16) {
      for (size_t i = 0; i < after.size(); ++i) after[i] = round_to_f16(exact(i));
    } else {
      const uint32_t kept = ~0U << (23 - alignment_.result_bits);
      for (size_t i = 0; i < after.size(); ++i) after[i] = cut_to_f32(exact(i), kept);
    }
    return after;
  }

  using TileValues = std::array<std::array<double, size_t{kMostPerLane} * kLanesInRow>, kTileSide>;

  void add_values(Element element, const Row& cells, int deep, TileValues& values) const {
    const Encoding encoding = Encoding::of(element);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int i = 0; i < per_word_; ++i) {
        values[lane / kLanesInRow][(deep * per_word_ + i) * kLanesInRow + lane % kLanesInRow] =
            encoding.value_in(cells.low[lane], i);
      }
    }
  }

  [[gnu::noinline]] void set_special_sums(int row, int column, int step, const TileSums& before,
                                          TileSums& after) const {
    TileValues rows;
    TileValues columns;
    for (int deep = 0; deep < depth_; ++deep) {
      add_values(product_.left, *left_[product_.left_at(row, step + deep)], deep, rows);
      add_values(product_.right, *right_[product_.right_at(column, step + deep)], deep, columns);
    }
    const Encoding encoding = Encoding::of(product_.sums);
    for (int i = 0; i < kTileSums; ++i) {
      const auto& across = columns[i % kLanesInRow * 2 + i % kTileSide / kLanesInRow];
      double sum = encoding.value_in(before[i], 0);
      for (int k = 0; k < depth_ * per_word_ * kLanesInRow; ++k)
        sum += rows[i / kTileSide][k] * across[k];
      if (std::isnan(sum)) {
        after[i] = (1U << (encoding.bits - 1)) - 1;
      } else if (std::isinf(sum)) {
        after[i] = Scalar::from_double(encoding.dtype, sum).bits;
      }
    }
  }

  const MatrixProduct product_;
  const Alignment alignment_;
  std::span<const Row* const> left_;
  std::span<const Row* const> right_;
  std::span<Row* const> sums_;
  int depth_;
  int per_word_;
};

}  // namespace

void add_aligned(const MatrixProduct& product, const Alignment& alignment,
                 std::span<const Row* const> left, std::span<const Row* const> right,
                 std::span<Row* const> sums) {
  vectorized([&] { AlignedProduct(product, alignment, left, right, sums).add(); });
}

}  // namespace assay::sim
