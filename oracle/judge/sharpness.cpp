#include "oracle/judge/sharpness.h"

#include <mutex>

#include <numeric>
#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"

namespace assay::oracle {
namespace {

/// A vector is judged as rows of this length.
constexpr int64_t kVectorRow = 65536;

/// The magnitude of an element's numbers, and how far they reach to either side.
Ball extent_of(const Tile& tile, int64_t i) {
  if (tile[i].is_held()) return {std::abs(tile[i].value), tile[i].radius};
  const Bounds x = tile.bounds(i);
  if (!x.has_numbers() || x.low == x.high) return {static_cast<double>(std::abs(x.low))};
  const Real centre = std::isfinite(x.value) ? x.value : std::midpoint(x.low, x.high);
  const auto radius = static_cast<double>(std::max(x.high - centre, centre - x.low));
  return {static_cast<double>(std::abs(centre)), std::isnan(radius) ? HUGE_VAL : radius};
}

/// Finds the vacuous elements of one row, which takes a second look only if there may be some.
class RowSurvey {
 public:
  RowSurvey(DType dtype, Sharpness& sharpness) : dtype_(dtype), sharpness_(sharpness) {
    // Below this a radius is that of underflow: a thousand flushed terms, or the last digit.
    if (is_float(dtype)) {
      limit_ = std::max(2048 * (dtype == DType::f64 ? 0x1p-1022 : 0x1p-126),
                        2 * format_of(dtype).smallest_subnormal());
    }
  }

  void see(const Tile& tile, int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) {
      if (!tile[i].is_held() && tile.bounds(i).is_unspecified) {
        ++sharpness_.unspecified;
        continue;
      }
      const Ball own = extent_of(tile, i);
      widest_ = std::max(widest_, own.radius);
      if (!std::isfinite(own.value)) continue;
      limit_ = std::max(limit_, own.value / 4);
      sharpness_.see(own.value, own.radius);
    }
  }

  bool may_have_vacuous() const { return widest_ > limit_; }

  void count_vacuous(const Tile& tile, int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) {
      if (extent_of(tile, i).radius <= limit_) continue;
      const Bounds own = tile.bounds(i);
      const Bounds stored = own.stored(dtype_);
      if (!own.is_unspecified && stored.low != stored.high) ++sharpness_.vacuous;
    }
  }

 private:
  DType dtype_;
  Sharpness& sharpness_;
  double limit_ = 0;
  double widest_ = 0;
};

/// For whole rows that are read at once.
void survey_rows(const Tile& tile, int64_t width, DType dtype, Sharpness& sharpness) {
  const RowSurvey fresh(dtype, sharpness);
  for (int64_t first = 0; first < tile.size(); first += width) {
    RowSurvey row = fresh;
    const int64_t count = std::min(width, tile.size() - first);
    row.see(tile, first, count);
    if (row.may_have_vacuous()) row.count_vacuous(tile, first, count);
  }
}

}  // namespace

Sharpness survey(const BoundsTensor& bounds, const Shape& shape, DType dtype,
                 const std::function<void(int64_t, const Tile&)>& visit) {
  constexpr int64_t kElementsPerTask = int64_t{1} << 15;
  Sharpness all(dtype);
  if (bounds.size() == 0) return all;
  const int64_t width = shape.size() > 1 ? shape.back() : std::min(kVectorRow, bounds.size());
  const int64_t group = std::max<int64_t>(Tile::kLength / width, 1) * width;
  std::mutex mutex;
  parallel_ranges(ceil_div(bounds.size(), group), ceil_div(kElementsPerTask, group),
                  [&](int64_t begin, int64_t end) {
                    Sharpness own(dtype);
                    for (int64_t first = begin * group; first < end * group; first += group) {
                      const int64_t count = std::min(group, bounds.size() - first);
                      if (count <= Tile::kLength) {
                        const Tile tile = bounds.read(first, count);
                        visit(first, tile);
                        survey_rows(tile, width, dtype, own);
                        continue;
                      }
                      RowSurvey row(dtype, own);
                      bounds.for_each_tile(first, count, [&](int64_t offset, const Tile& tile) {
                        visit(first + offset, tile);
                        row.see(tile, 0, tile.size());
                      });
                      if (!row.may_have_vacuous()) continue;
                      bounds.for_each_tile(first, count, [&](int64_t /*offset*/, const Tile& tile) {
                        row.count_vacuous(tile, 0, tile.size());
                      });
                    }
                    const std::scoped_lock lock(mutex);
                    all.merge(own);
                  });
  return all;
}

}  // namespace assay::oracle
