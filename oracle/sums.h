#pragma once

#include <cstdint>
#include <span>

namespace assay::oracle {

/// The largest q such that `term`, which is a normal number, is a multiple of 2^q.
int lowest_bit(double term);

/// The units of relative error, against the sum of magnitudes, in an f32 sum of these finite
/// products by any order whose chains are at most `depth` long. Counts only what can round.
double product_sum_units(std::span<const double> terms, int64_t depth);

}  // namespace assay::oracle
