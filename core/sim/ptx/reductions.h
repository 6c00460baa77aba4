#pragma once

// How atomics and asynchronous reductions combine two values.

#include "core/ptx/type.h"
#include "core/sim/row.h"

namespace assay::ptx {

enum class Reduction : uint8_t { add, bit_and, bit_or, bit_xor, min, max, increment, decrement };

/// `flushes` is for a sum of f32, and makes zeros of subnormals.
sim::Cell reduce(Reduction reduction, Type type, sim::Cell old, sim::Cell given,
                 bool flushes = false);

/// Whether `cp.reduce.async.bulk` has it.
bool can_reduce_in_bulk(Reduction reduction, Type type);

}  // namespace assay::ptx
