#pragma once

#include <compare>
#include <map>
#include <string>

#include "core/base/dtype.h"

namespace assay {

/// One operation of tensor programs in one dtype.
struct Cell {
  std::string op;
  DType dtype;

  auto operator<=>(const Cell&) const = default;
};

/// For each cell, the passing cases that ran it.
using Coverage = std::map<Cell, int64_t>;

}  // namespace assay
