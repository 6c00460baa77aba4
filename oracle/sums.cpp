#include "oracle/sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace assay::oracle {
int lowest_bit(double term) {
  const auto bits = std::bit_cast<uint64_t>(term);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023;
  return exponent - 52 + std::countr_zero(bits | uint64_t{1} << 52);
}

double product_sum_units(std::span<const double> terms, int64_t depth) {
  int64_t nonzero = 0;
  int quantum = 1023;
  double magnitude = 0;
  for (const double term : terms) {
    if (term == 0) continue;
    ++nonzero;
    quantum = std::min(quantum, lowest_bit(term));
    magnitude += std::abs(term);
  }
  // Then every term and every partial sum fits 24 bits.
  if (magnitude <= std::ldexp(1.0, quantum + 24)) return 0;
  return static_cast<double>(1 + std::min(depth, nonzero - 1));
}

}  // namespace assay::oracle
