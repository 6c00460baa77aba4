#pragma once

// The rules for the primitive operations, on tensors in dense layouts. Each result is what a kernel
// may hold before its last rounding, which loosened() adds.

#include "oracle/bounds/bounds_tensor.h"
#include "oracle/step.h"

namespace assay::oracle {

// rounding.cpp

/// `x` after the slack's roundings, or after flushing alone if it has none. In a pass that is not
/// for the worst case, this moves each value instead, and by the radius that it came with too.
/// `place` tells the step's slacks apart, and is 0 for its result.
BoundsTensor loosened(const Step& step, const BoundsTensor& x, const Slack& slack, uint32_t place);

/// A sum of weights exp(x - peak), as a kernel may have it that keeps peak + log(sum) instead.
BoundsTensor through_logarithm(const BoundsTensor& sum, const BoundsTensor& peak);

/// An operand of a matrix product, as tensor cores may take it.
BoundsTensor for_tensor_cores(const Step& step, const BoundsTensor& x, uint32_t place);
/// A factor of f16 or fp8, whose subnormals cost tensor cores some of their bits.
BoundsTensor with_subnormals_lined_up(const BoundsTensor& x, DType dtype);
/// An addend that tensor cores may start a sum of fp8 from.
BoundsTensor as_start_of_fp8_sum(const BoundsTensor& start, const BoundsTensor& sum);

/// A standard normal number that follows from the key, and from the leading bits of the value's
/// significand. Like a real rounding error, it is the same for values that look the same.
double noise_at(uint64_t key, double value, int bits);

// elementwise.cpp

BoundsTensor elementwise(const Step& step, tensor::Unary::Op op, const BoundsTensor& x);
/// Without `b`, both operands are `a`.
BoundsTensor elementwise(const Step& step, tensor::Binary::Op op, const BoundsTensor& a,
                         const std::optional<BoundsTensor>& b);
BoundsTensor compare(const Step& step, tensor::Compare::Op op, const BoundsTensor& a,
                     const BoundsTensor& b);
BoundsTensor select(const Step& step, const BoundsTensor& predicate, const BoundsTensor& a,
                    const BoundsTensor& b);

/// Opposite infinities add up to NaN. If both come from one infinite factor, a kernel that takes
/// that out of the sum gets an infinity instead.
void allow_common_infinity(const Bounds& a, const Bounds& b, Bounds& sum);

/// Sets a[i] to its combination with b[j].
void combine(const Step& step, tensor::Binary::Op op, Tile& a, int64_t i, const Tile& b, int64_t j);

// conversion.cpp

BoundsTensor convert(const Step& step, const tensor::Convert& op, DType from,
                     const BoundsTensor& x);
BoundsTensor bitcast(const Step& step, DType from, DType to, const BoundsTensor& x);

// quantizing.cpp

/// round(x), for a rule that rounds floats to the values of `grid`.
BoundsTensor quantized(const Step& step, const BoundsTensor& x, DType grid,
                       const std::function<BoundsTensor(const BoundsTensor&)>& round);

// reductions.cpp. `x` is rows × cols.

BoundsTensor reduce_rows(const Step& step, tensor::Reduce::Op op, const BoundsTensor& x,
                         int64_t rows, int64_t cols, const BoundsTensor& init);
BoundsTensor accumulate_rows(const Step& step, tensor::Cumulative::Op op, const BoundsTensor& x,
                             int64_t cols);
/// A tensor with an element for each row, which fill(row, tile, i) sets.
BoundsTensor one_for_each_row(const BoundsTensor& x, int64_t rows, int64_t cols,
                              const std::function<void(int64_t, Tile&, int64_t)>& fill);

/// The tensor that has these rows.
BoundsTensor of_rows(std::vector<Tile> rows, int64_t cols);

// ranking.cpp

/// Where the answer is right, it is the result. It may be empty.
BoundsTensor sort_rows(const Step& step, const tensor::Sort& op, const BoundsTensor& x,
                       int64_t rows, int64_t cols, const Answer& answer);
/// Every answer that is right, if there are several, but few enough to be tried one by one.
std::vector<Answer> right_answers(const Step& step, const tensor::Sort& op, const BoundsTensor& x,
                                  int64_t rows, int64_t cols);
inline constexpr size_t kMostAnswersTried = 24;

// indexing.cpp

/// A tensor as three axes, of which the middle one is indexed. Each line along that has `count`
/// indices.
struct Indexed {
  int64_t outer;
  int64_t extent;
  int64_t inner;
  int64_t count;
};

/// `indices` and `updates` are outer × count × inner.
BoundsTensor gather(const Step& step, const BoundsTensor& x, const BoundsTensor& indices,
                    const Indexed& layout);
BoundsTensor scatter(const Step& step, bool adds, const BoundsTensor& x,
                     const BoundsTensor& indices, const BoundsTensor& updates,
                     const Indexed& layout);
/// Each part is `outer` rows, and the result has those rows side by side.
BoundsTensor concat(const std::vector<BoundsTensor>& parts, int64_t outer);

// matmul.cpp

struct MatrixSizes {
  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
};

/// `lhs` is batch × m × k, and `rhs` is batch × n × k.
BoundsTensor matmul(const Step& step, const BoundsTensor& lhs, const BoundsTensor& rhs,
                    MatrixSizes sizes);

}  // namespace assay::oracle
