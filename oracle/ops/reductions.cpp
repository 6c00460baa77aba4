#include "core/base/util/parallel.h"
#include "oracle/ops/summation.h"

namespace assay::oracle {
namespace {

using tensor::Binary;
using tensor::Reduce;

/// A maximum or a minimum, which takes its terms a tile at a time.
class Extremum {
 public:
  Extremum(const Step& step, Reduce::Op op, Tile init)
      : step_(step), op_(op == Reduce::max ? Binary::max : Binary::min), best_(std::move(init)) {}

  void add(const Tile& tile, int64_t first, int64_t count) {
    const double sign = op_ == Binary::max ? 1 : -1;
    for (int64_t i = first; i < first + count; ++i) {
      const Ball& best = best_[0];
      // Nearly every term is beaten outright.
      if (sign * tile[i].value + tile[i].radius <= sign * best.value - best.radius) {
        // A window's padding is a term only in the formula.
        if (sign * tile[i].value != -HUGE_VAL || !step_.contract().allows_rewrites())
          may_all_be_nan_ = false;
        continue;
      }
      may_all_be_nan_ = may_all_be_nan_ && tile.bounds(i).may_be_nan;
      combine(step_, op_, best_, 0, tile, i);
      has_terms_ = true;
    }
  }

  /// Where all terms are NaN, a kernel that starts from the identity gives that, and one that
  /// starts from the first term gives NaN.
  void total(Tile& tile, int64_t i, const Tile& init) const {
    tile.copy(i, best_, 0);
    if (!has_terms_ || !may_all_be_nan_ || !std::isinf(init[0].value)) return;
    Bounds either = best_.bounds(0);
    either.allow(NAN);
    // The true maximum of nothing but NaN is NaN.
    if (either.value == init[0].value && (either.value < 0) == (op_ == Binary::max))
      either.value = NAN;
    tile.set(i, either);
  }

 private:
  const Step& step_;
  Binary::Op op_;
  Tile best_;
  bool has_terms_ = false;
  bool may_all_be_nan_ = true;
};

/// Each prefix of a product takes as many roundings as it has factors, in any grouping.
void multiply_along(const Step& step, Tile& row) {
  Tile running(1, Ball{1});
  for (int64_t i = 0; i < row.size(); ++i) {
    combine(step, Binary::mul, running, 0, row, i);
    if (!is_float(step.math.dtype()) || i == 0) {
      row.copy(i, running, 0);
      continue;
    }
    Bounds x = running.bounds(0);
    if (x.has_numbers() && x.magnitude() > 0 && std::isfinite(x.magnitude())) {
      const Real error =
          step.math.gamma(static_cast<Real>(i)) * x.magnitude() +
          static_cast<Real>(i) * step.math.smallest_normal() * std::max(x.reach, 1.0);
      x.low -= error;
      x.high += error;
    }
    row.set(i, x);
  }
}

}  // namespace

BoundsTensor one_for_each_row(const BoundsTensor& x, int64_t rows, int64_t cols,
                              const std::function<void(int64_t, Tile&, int64_t)>& fill) {
  // The bounds of very short rows would take more room than the rows do.
  constexpr int64_t kShort = 8;
  if (cols > kShort || rows <= Tile::kLength) {
    return BoundsTensor::computed(rows, cols, [&](int64_t first, Tile& tile) {
      for (int64_t i = 0; i < tile.size(); ++i) fill(first + i, tile, i);
    });
  }
  return BoundsTensor::derived(rows, std::vector(cols + 1, x), [fill](const Positions& wanted) {
    Tile tile(wanted.size());
    for (int64_t i = 0; i < tile.size(); ++i) fill(wanted[i], tile, i);
    return tile;
  });
}

BoundsTensor reduce_rows(const Step& step, Reduce::Op op, const BoundsTensor& x, int64_t rows,
                         int64_t cols, const BoundsTensor& init) {
  return one_for_each_row(
      x, rows, cols, [=, start = init.read(0, 1)](int64_t row, Tile& tile, int64_t i) {
        const auto take_in = [&](auto& fold) {
          x.for_each_tile(row * cols, cols,
                          [&](int64_t, const Tile& terms) { fold.add(terms, 0, terms.size()); });
        };
        if (op == Reduce::sum) {
          Summation sum(step);
          if (start[0].magnitude() != 0) sum.start_at(start, 0);
          take_in(sum);
          sum.total(tile, i);
        } else {
          Extremum extremum(step, op, start);
          take_in(extremum);
          extremum.total(tile, i, start);
        }
      });
}

BoundsTensor accumulate_rows(const Step& step, tensor::Cumulative::Op op, const BoundsTensor& x,
                             int64_t cols) {
  // The errors along a row go together. So a sample gets the worst case, as it does of a function.
  Step own = step;
  if (!step.pass.gives_bounds()) own.pass = {};
  std::vector<Tile> rows(cols == 0 ? 0 : x.size() / cols);
  parallel_ranges(std::ssize(rows), 1 + Tile::kLength / (cols + 1),
                  [&](int64_t first, int64_t end) {
                    for (int64_t index = first; index < end; ++index) {
                      Tile& row = rows[index] = x.read(index * cols, cols);
                      if (op == tensor::Cumulative::product) {
                        multiply_along(own, row);
                        continue;
                      }
                      Summation sum(own);
                      for (int64_t i = 0; i < cols; ++i) {
                        sum.add(row, i, 1);
                        sum.total(row, i);
                      }
                    }
                  });
  return of_rows(std::move(rows), cols);
}

BoundsTensor of_rows(std::vector<Tile> rows, int64_t cols) {
  const int64_t size = std::ssize(rows) * cols;
  return BoundsTensor::derived(size, {}, [all = std::move(rows), cols](const Positions& wanted) {
    Tile tile(wanted.size());
    for (int64_t i = 0; i < tile.size(); ++i) tile.copy(i, all[wanted[i] / cols], wanted[i] % cols);
    return tile;
  });
}

}  // namespace assay::oracle
