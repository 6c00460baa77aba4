#pragma once

// What tensor cores compute, bit for bit, for the interpreters of the IR and of PTX alike.

#include <span>

#include "core/sim/row.h"

namespace assay::sim {

/// What a matrix may hold.
enum class Element : uint8_t { f16, bf16, tf32, e4m3, e5m2, f32, f64, s32, s8, u8, s4, u4, b1 };

constexpr int bits_in(Element element) {
  return std::array{16, 16, 32, 8, 8, 32, 64, 32, 8, 8, 4, 4, 1}[static_cast<size_t>(element)];
}
constexpr bool is_fp8(Element element) {
  return element == Element::e4m3 || element == Element::e5m2;
}

/// Adds left · rightᵀ to a matrix of sums. Every matrix instruction is one of these.
///
/// Each register of a factor holds eight rows. Four neighbouring lanes share a row, and each has a
/// word of it, or one f64. Likewise the sums lie in tiles of 8 × 8, of which a lane has two
/// neighbouring columns: in two registers, or for f16 in one.
struct MatrixProduct {
  enum Instruction : uint8_t { mma, wmma, wgmma };

  Element left;
  Element right;
  Element sums;
  /// In tiles of eight.
  int rows;
  int columns;
  /// In registers.
  int depth;
  Instruction instruction = mma;
  /// For integers: whether a sum that overflows stops at the limit.
  bool saturates = false;
  /// For single bits: whether it counts those that differ, or else those that both have.
  bool counts_differences = false;

  int registers_in_tile() const { return sums == Element::f16 ? 1 : 2; }
  size_t left_registers() const { return size_t{1} * rows * depth; }
  size_t right_registers() const { return size_t{1} * columns * depth; }
  size_t sum_registers() const { return size_t{1} * rows * columns * registers_in_tile(); }
  // These give the index of a register. The left factor's go through 16 rows at a time.
  int left_at(int row, int step) const {
    return rows == 1 ? step : row / 2 * 2 * depth + 2 * step + row % 2;
  }
  int right_at(int column, int step) const { return column * depth + step; }
  int sums_at(int row, int column) const { return (column * rows + row) * registers_in_tile(); }
};

/// With the bits that a GPU of that compute capability gives.
void add_product(const MatrixProduct& product, int capability, std::span<const Row* const> left,
                 std::span<const Row* const> right, std::span<Row* const> sums);

}  // namespace assay::sim
