#include "oracle/judge/error_grid.h"

#include <fmt/ranges.h>

#include "core/base/util/integer.h"

namespace assay::oracle {

ErrorGrid::ErrorGrid(const Shape& shape) : shape_(shape), width_(shape.empty() ? 1 : shape.back()) {
  const int64_t height = element_count(shape) / width_;
  const int64_t most_columns = ErrorMap::kMostColumns * (height == 1 ? ErrorMap::kMostRows : 1);
  block_height_ = ceil_div(height, ErrorMap::kMostRows);
  block_width_ = ceil_div(width_, most_columns);
  columns_ = ceil_div(width_, block_width_);
}

ErrorMap ErrorGrid::draw(std::string_view name, const Cells& wrong, const Cells& unwritten) const {
  ErrorMap map{fmt::format("{} of shape {}", name, shape_)};
  if (block_height_ * block_width_ > 1)
    map.caption += fmt::format(", a cell for {} × {} elements", block_height_, block_width_);
  if (columns_ > ErrorMap::kMostColumns) map.caption += ", wrapped";
  const size_t line = std::min(columns_, ErrorMap::kMostColumns);
  for (size_t cell = 0; cell <= cell_of(element_count(shape_) - 1); ++cell) {
    if (cell % line == 0) map.rows.emplace_back();
    const ErrorMap::Cell written = wrong[cell] ? ErrorMap::wrong : ErrorMap::right;
    map.rows.back().push_back(unwritten[cell] ? ErrorMap::unwritten : written);
  }
  return map;
}

}  // namespace assay::oracle
