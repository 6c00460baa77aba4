#pragma once

// Row-wise kernels are written once, against Row. The schedule's variant decides how a row is
// spread over threads and where its values wait between passes.

#include "core/catalog/family.h"
#include "core/catalog/reduce.h"

namespace assay {

namespace row_variants {
/// A thread for each element, which folds the whole row by itself. Quadratic, and plainly right.
inline constexpr const char* kPointwise = "pointwise";
/// The threads along x share a row, and read it again for each pass. Any width.
inline constexpr const char* kStream = "stream";
/// As stream, but costly terms wait in shared memory, so a row must fit the schedule's capacity.
inline constexpr const char* kStaged = "staged";
/// The row is read once and held in registers, so it must fit the schedule's tile.
inline constexpr const char* kRegisters = "registers";
}  // namespace row_variants

/// Adjacent columns that a thread handles at once.
struct Chunk {
  Index columns;
  /// Its place among the thread's chunks, where those are held in registers.
  size_t item = 0;
};

/// A value for each column.
using Term = std::function<Float(const Chunk&)>;

/// One row of the op's dst, and of every buffer of that shape.
class Row {
 public:
  virtual ~Row() = default;

  virtual Term load(const Buffer<Float>& matrix) = 0;
  /// From a buffer that all rows share.
  virtual Term load_columns(const Buffer<Float>& vector) = 0;
  /// A costly term that several passes need, computed once if there is room for it.
  virtual Term keep(Term term) { return term; }
  virtual Float reduce(const Reduction& reduction, const Term& term) = 0;
  virtual void store(const Term& term) = 0;
};

/// Runs `body` for each of the axis `rows`, over the axis `cols`.
void for_each_row(Builder& k, const Operands& a, const std::function<void(Row&)>& body);

/// The longest chain of additions in Row::reduce.
int64_t row_sum_depth(const Schedule& schedule, const Sizes& sizes);

}  // namespace assay
