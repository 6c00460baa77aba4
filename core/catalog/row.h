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

/// One row of every rows × cols buffer.
class Row {
 public:
  explicit Row(const Index& place) : place_(place) {}
  virtual ~Row() = default;

  /// In a buffer that has an element for each row. Masked off for a thread past the last row.
  const Index& place() const { return place_; }

  virtual Term load(const Buffer<Float>& matrix) = 0;
  /// From a buffer that all rows share.
  virtual Term load_columns(const Buffer<Float>& vector) = 0;
  /// A costly term that several passes need, computed once if there is room for it.
  virtual Term keep(Term term) { return term; }
  virtual Float reduce(const Reduction& reduction, const Term& term) = 0;
  /// To dst.
  virtual void store(const Term& term) = 0;

 private:
  Index place_;
};

/// Runs `body` for each of the axis `rows`, over the axis `cols`.
void for_each_row(Builder& k, const Operands& a, const std::function<void(Row&)>& body);

/// `stream` and `registers`, swept over these knobs.
std::vector<Variant> shared_row_variants(std::vector<Knob> knobs);

/// Enough threads along x for a row of this width, and enough rows to keep a block busy.
Dim3 row_block_on_gpu(int64_t cols);
Schedule tune_rows_for_gpu(DType dtype, int64_t cols);

/// The longest chain of additions in Row::reduce.
int64_t row_sum_depth(const Schedule& schedule, const Sizes& sizes);

}  // namespace assay
