#pragma once

#include "core/kernel/builder.h"

namespace assay {

struct Reduction {
  ir::Binary::Op op;
  double identity;

  Float operator()(const Float& a, const Float& b) const { return Float(binary(op, a, b)); }
};

inline constexpr Reduction kSum{ir::Binary::add, 0};
inline constexpr Reduction kMax{ir::Binary::max, -std::numeric_limits<double>::infinity()};

/// Combines a vector's lanes, as a balanced tree.
Float reduce_lanes(const Reduction& reduction, Float value);

/// Combines a scalar over the threads along x, as a balanced tree, and gives the result to all of
/// them. Every thread of a 1-D or 2-D block must call it.
Float reduce_threads(Builder& k, const Reduction& reduction, const Float& value);

}  // namespace assay
