#pragma once

#include "core/base/finding.h"
#include "oracle/bounds/tile.h"
#include "oracle/judge/error_grid.h"

namespace assay::oracle {

/// Whether a kernel may store this for tile[i].
bool admits(const Tile& tile, int64_t i, Scalar result, bool has_signed_zeros);

/// What holds for all elements of a result.
struct Expectation {
  /// Whether each was poison before the kernel ran.
  bool was_poisoned;
  bool has_signed_zeros;
};

/// The elements of one result that are wrong, and how near the others come to it.
class Offenders {
 public:
  Offenders() = default;
  /// Among those from `first` on.
  Offenders(const HostTensor& result, Expectation expectation, int64_t first, const Tile& expected);

  int64_t count() const { return unwritten_.count + mismatched_.count; }
  void merge(const Offenders& other);
  std::optional<Finding> finding(std::string_view name, const HostTensor& result) const;
  double budget_used() const { return budget_used_; }

 private:
  /// Those that are wrong in one way, and the first of them.
  struct Group {
    int64_t count = 0;
    int64_t first = std::numeric_limits<int64_t>::max();
    std::string expected;
    ErrorGrid::Cells cells;
    /// Those that are within a few per cent of the right value.
    int64_t near = 0;

    void merge(const Group& other);
  };

  /// Counts one element that is wrong or unwritten.
  static void add(Group& group, const ErrorGrid& grid, int64_t index, const Bounds& expected,
                  Scalar got);
  void see_error(Scalar got, double error, double room);

  Group unwritten_;
  Group mismatched_;
  double budget_used_ = 0;
};

}  // namespace assay::oracle
