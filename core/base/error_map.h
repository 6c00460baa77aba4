#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace assay {

/// A small picture of where in a result the wrong elements lie. A cell stands for a block of
/// elements. Leading axes merge into rows, and a vector wraps as text does.
struct ErrorMap {
  static constexpr int64_t kMostRows = 32;
  static constexpr int64_t kMostColumns = 64;

  enum Cell : char { right = '.', wrong = 'x', unwritten = '?' };

  /// "dst[7, 130], a cell for 1 × 3 elements"
  std::string caption;
  /// None if the finding is not about values. The last may be shorter than the rest.
  std::vector<std::string> rows;
};

}  // namespace assay
