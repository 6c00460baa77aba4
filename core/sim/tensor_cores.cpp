// The alignments are those that Fasi and others, and Khattak and Mikaitis, have measured. Which
// products ptxas builds from others is read from the code that ptxas 13 makes.

#include "core/sim/tensor_cores.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "core/base/scalar.h"
#include "core/sim/aligned_sums.h"

namespace assay::sim {
namespace {

using Factor = std::span<const Row* const>;

constexpr int kLanesOfRow = 4;
constexpr int kHopperCapability = 90;

Alignment alignment_of(const MatrixProduct& product, int capability) {
  Alignment alignment = capability < kHopperCapability ? Alignment{1, 24} : Alignment{2, 25};
  if (product.instruction == MatrixProduct::wmma && product.left == Element::tf32)
    alignment.depth = 1;
  if (is_fp8(product.left) && capability <= kHopperCapability)
    alignment.kept_bits = alignment.result_bits = 13;
  return alignment;
}

/// Whether the GPU's `mma` has no fp8, which ptxas makes up for.
bool emulates_fp8(const MatrixProduct& product, int capability) {
  return is_fp8(product.left) && product.instruction == MatrixProduct::mma &&
         capability >= kHopperCapability && capability < 120;
}

/// Some rows, and the pointers to them that a product takes.
struct OwnRows {
  std::vector<Row> rows;
  std::vector<Row*> pointers;

  explicit OwnRows(size_t count) : rows(count) {
    for (Row& row : rows) pointers.push_back(&row);
  }
};

/// The lower or the upper two fp8 of each word, as two f16.
OwnRows widened_to_f16(Element element, Factor factor, int half) {
  static const auto tables = [] {
    std::array<std::array<uint16_t, 256>, 2> all{};
    for (uint64_t bits = 0; bits < all[0].size(); ++bits) {
      all[0][bits] = Scalar::from_double(DType::f16, Scalar{DType::e4m3, bits}.to_double()).bits;
      all[1][bits] = bits << 8;
    }
    return all;
  }();
  const auto& table = tables[element == Element::e4m3 ? 0 : 1];
  OwnRows wide(factor.size());
  for (size_t i = 0; i < factor.size(); ++i) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t pair = factor[i]->low[lane] >> (16 * half);
      wide.rows[i].low[lane] = table[pair & 0xff] | uint32_t{table[(pair >> 8) & 0xff]} << 16;
    }
  }
  return wide;
}

uint32_t rounded_sum(Element element, uint32_t a, uint32_t b) {
  if (element == Element::f32) {
    const float sum = std::bit_cast<float>(a) + std::bit_cast<float>(b);
    return std::isnan(sum) ? INT32_MAX : std::bit_cast<uint32_t>(sum);
  }
  uint32_t pair = 0;
  for (const int shift : {0, 16}) {
    const double sum = Scalar{DType::f16, (a >> shift) & 0xffff}.to_double() +
                       Scalar{DType::f16, (b >> shift) & 0xffff}.to_double();
    pair |= (std::isnan(sum) ? INT16_MAX : Scalar::from_double(DType::f16, sum).bits) << shift;
  }
  return pair;
}

/// Two products of f16 are summed from zero, and an ordinary addition follows.
void add_as_f16(const MatrixProduct& product, int capability, Factor left, Factor right,
                std::span<Row* const> sums) {
  MatrixProduct wide = product;
  wide.left = wide.right = Element::f16;
  const OwnRows total(sums.size());
  for (const int half : {0, 1}) {
    add_product(wide, capability, widened_to_f16(product.left, left, half).pointers,
                widened_to_f16(product.right, right, half).pointers, total.pointers);
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    for (int lane = 0; lane < kWarpSize; ++lane)
      sums[i]->low[lane] = rounded_sum(product.sums, sums[i]->low[lane], total.rows[i].low[lane]);
  }
}

/// Calls visit(sum's register, its lane, row, column) for each sum. A tile has two registers.
template <class Visit>
void for_each_sum(const MatrixProduct& product, std::span<Row* const> sums, Visit visit) {
  for (int tile = 0; tile < product.rows * product.columns; ++tile) {
    const int row = tile % product.rows;
    const int column = tile / product.rows;
    for (int i = 0; i < 2 * kWarpSize; ++i) {
      const int lane = i / 2;
      visit(*sums[product.sums_at(row, column) + i % 2], lane, 8 * row + lane / kLanesOfRow,
            8 * column + i % 8);
    }
  }
}

/// A chain of fused multiply-adds. A NaN keeps its payload.
void add_doubles(const MatrixProduct& product, Factor left, Factor right,
                 std::span<Row* const> sums) {
  constexpr Cell kQuiet = Cell{1} << 51;
  for_each_sum(product, sums, [&](Row& cells, int lane, int row, int column) {
    auto sum = std::bit_cast<double>(cells[lane]);
    for (int k = 0; k < product.depth * kLanesOfRow; ++k) {
      const auto element = [&](const Row* own, int line) {
        return std::bit_cast<double>((*own)[line % 8 * kLanesOfRow + k % kLanesOfRow]);
      };
      const double a = element(left[product.left_at(row / 8, k / kLanesOfRow)], row);
      const double b = element(right[product.right_at(column / 8, k / kLanesOfRow)], column);
      const std::array operands{b, sum, a};
      const auto* nan = std::ranges::find_if(operands, [](double x) { return std::isnan(x); });
      sum = nan == operands.end() ? std::fma(a, b, sum)
                                  : std::bit_cast<double>(std::bit_cast<Cell>(*nan) | kQuiet);
    }
    cells.set(lane, std::bit_cast<Cell>(sum));
  });
}

/// The elements of each line of a factor, one line after another.
template <class IndexOf>
std::vector<int16_t> integers_in(Element element, Factor factor, int depth, IndexOf index_of) {
  const int bits = bits_in(element);
  const int per_word = 32 / bits;
  const int sign = element == Element::s8 || element == Element::s4 ? 1 << (bits - 1) : 0;
  std::vector<int16_t> all(factor.size() * kWarpSize * per_word);
  auto next = all.begin();
  for (int line = 0; next != all.end(); ++line) {
    for (int k = 0; k < depth * kLanesOfRow; ++k) {
      const uint32_t word = factor[index_of(line / 8, k / kLanesOfRow)]
                                ->low[line % 8 * kLanesOfRow + k % kLanesOfRow];
      for (int i = 0; i < per_word; ++i) {
        const auto field = static_cast<int>((word >> (i * bits)) & ((1U << bits) - 1));
        *next++ = static_cast<int16_t>((field ^ sign) - sign);
      }
    }
  }
  return all;
}

void add_integers(const MatrixProduct& product, Factor left, Factor right,
                  std::span<Row* const> sums) {
  const auto rows = integers_in(product.left, left, product.depth,
                                [&](int row, int step) { return product.left_at(row, step); });
  const auto columns = integers_in(product.right, right, product.depth, [&](int column, int step) {
    return product.right_at(column, step);
  });
  const size_t length = rows.size() / 8 / product.rows;
  for_each_sum(product, sums, [&](Row& cells, int lane, int row, int column) {
    const int16_t* a = &rows[row * length];
    const int16_t* b = &columns[column * length];
    int dot = 0;
    if (product.counts_differences) {
      for (size_t k = 0; k < length; ++k) dot += a[k] ^ b[k];
    } else {
      for (size_t k = 0; k < length; ++k) dot += a[k] * b[k];
    }
    const int64_t sum = int64_t{static_cast<int32_t>(cells.low[lane])} + dot;
    cells.low[lane] = product.saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
  });
}

}  // namespace

void add_product(const MatrixProduct& product, int capability, Factor left, Factor right,
                 std::span<Row* const> sums) {
  if (product.sums == Element::s32) {
    add_integers(product, left, right, sums);
  } else if (product.sums == Element::f64) {
    add_doubles(product, left, right, sums);
  } else if (emulates_fp8(product, capability)) {
    add_as_f16(product, capability, left, right, sums);
  } else {
    add_aligned(product, alignment_of(product, capability), left, right, sums);
  }
}

}  // namespace assay::sim
