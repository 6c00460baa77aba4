#pragma once

#include <bit>
#include <cstdint>

namespace assay {

/// For a >= 0 and b > 0. Does not overflow.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

constexpr bool is_power_of_two(int64_t a) {
  return a > 0 && std::has_single_bit(static_cast<uint64_t>(a));
}

/// The depth of a balanced binary tree over `leaves` values.
constexpr int ceil_log2(int64_t leaves) {
  return leaves <= 1 ? 0 : 64 - std::countl_zero(static_cast<uint64_t>(leaves - 1));
}

constexpr int64_t next_power_of_two(int64_t a) { return int64_t{1} << ceil_log2(a); }

}  // namespace assay
