#pragma once

// The distributions that cases are drawn from, as RapidCheck generators.

#include <rapidcheck/Gen.h>

#include "properties/subjects/subject.h"

namespace assay::gen {

/// Spreads random bits over [low, high].
inline int64_t within(uint64_t bits, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(bits % (static_cast<uint64_t>(high - low) + 1));
}

/// Within the range, and mostly where kernels go wrong: its ends, primes, and one either side of a
/// multiple of a stride.
rc::Gen<int64_t> size(const SizeRange& range);

rc::Gen<float> scalar(ScalarRole role);

/// For one of the op's buffers that has contents. The seed is left at 0.
rc::Gen<Recipe> recipe(const OpSignature& op, const BufferSpec& buffer);

/// For a parameter of a tensor program: mostly of a size that survives many operations.
rc::Gen<Recipe> program_values(DType dtype);

/// For all of an op's matrices at once, so that sums across them are exact.
rc::Gen<Recipe> probe();

/// In elements. Not 0.
rc::Gen<int64_t> offset();

}  // namespace assay::gen
