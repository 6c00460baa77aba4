#pragma once

#include <type_traits>

#include "core/sim/lanes.h"
#include "core/sim/vectors.h"

namespace assay::sim {

/// One lane of a register. Bits beyond the register's width mean nothing.
using Cell = uint64_t;

/// A Cell as it is kept. Some operations on 64 bits are faster if they never join the two.
struct Halves {
  uint32_t low;
  uint32_t high;
};

/// A register in every lane of a warp. Most have at most 32 bits, and then only `low` is touched.
struct alignas(32) Row {
  Words low;
  Words high;

  static Row of(Cell value) {
    Row row;
    row.low.fill(static_cast<uint32_t>(value));
    row.high.fill(static_cast<uint32_t>(value >> 32));
    return row;
  }

  Cell operator[](int lane) const { return Cell{high[lane]} << 32 | low[lane]; }

  /// A Word is a Cell, its Halves, or something narrower that stands for its low half alone.
  template <class Word>
  Word get(int lane) const {
    if constexpr (std::is_same_v<Word, Halves>) {
      return {low[lane], high[lane]};
    } else {
      return static_cast<Word>(sizeof(Word) == sizeof(Cell) ? (*this)[lane] : low[lane]);
    }
  }
  template <class Word>
  void put(int lane, Word value) {
    if constexpr (std::is_same_v<Word, Halves>) {
      low[lane] = value.low;
      high[lane] = value.high;
    } else {
      low[lane] = static_cast<uint32_t>(value);
      if constexpr (sizeof(Word) == sizeof(Cell)) high[lane] = static_cast<uint32_t>(value >> 32);
    }
  }
  void set(int lane, Cell value) { put(lane, value); }

  bool operator==(const Row&) const = default;
};

/// Copies the words of these lanes, and leaves the others.
inline void blend(Words& to, const Words& from, Lanes lanes) {
  ASSAY_INDEPENDENT_TRIPS
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t taken = (lanes & kLaneBits[lane]) != 0 ? ~0U : 0;
    to[lane] = (from[lane] & taken) | (to[lane] & ~taken);
  }
}

/// The lanes whose word has its lowest bit set, as a predicate that holds does.
inline Lanes lanes_where(const Words& predicate) {
  Lanes holds = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) holds |= -(predicate[lane] & 1) & kLaneBits[lane];
  return holds;
}

}  // namespace assay::sim
