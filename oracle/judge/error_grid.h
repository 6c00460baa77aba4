#pragma once

#include <bitset>

#include "core/base/error_map.h"
#include "core/base/host_tensor.h"

namespace assay::oracle {

/// Divides a result among the cells of an ErrorMap.
class ErrorGrid {
 public:
  using Cells = std::bitset<ErrorMap::kMostRows * ErrorMap::kMostColumns>;

  /// For a shape that has elements.
  explicit ErrorGrid(const Shape& shape);

  size_t cell_of(int64_t flat_index) const {
    return flat_index / width_ / block_height_ * columns_ + flat_index % width_ / block_width_;
  }
  ErrorMap draw(std::string_view name, const Cells& wrong, const Cells& unwritten) const;

 private:
  const Shape& shape_;
  int64_t width_;
  int64_t block_height_;
  int64_t block_width_;
  int64_t columns_;
};

}  // namespace assay::oracle
