#pragma once

#include <limits>

#include "core/base/finding.h"
#include "core/base/host_tensor.h"
#include "oracle/error_grid.h"

namespace assay::oracle {

/// The elements of one result that are wrong, and how near the others come to it.
class Offenders {
 public:
  Offenders() = default;

  /// Among those from `first` on. An Expected has admits(Scalar), a to_string, a value, and
  /// room(is_above), which is how far from that a result may be.
  template <class Expected>
  Offenders(const HostTensor& result, bool was_poisoned, int64_t first,
            const std::vector<Expected>& expected) {
    with_constant_dtype(result.dtype(),
                        [&](auto dtype) { scan(result, dtype, was_poisoned, first, expected); });
  }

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

  template <class Constant, class Expected>
  void scan(const HostTensor& result, Constant dtype, bool was_poisoned, int64_t first,
            const std::vector<Expected>& expected) {
    const Scalar untouched = poison(dtype);
    const bool may_be_poison = is_integer(dtype) || (is_float(dtype) && size_of(dtype) == 1);
    std::optional<ErrorGrid> grid;
    for (int64_t index = first; const Expected& allowed : expected) {
      const Scalar got = read_element(result.bytes().data(), dtype, index);
      // An integer or an fp8 can be the poison by right.
      const bool is_untouched =
          was_poisoned && got == untouched && !(may_be_poison && allowed.admits(got));
      if (is_untouched || !allowed.admits(got)) {
        Group& group = is_untouched ? unwritten_ : mismatched_;
        if (group.count++ == 0) group = {1, index, to_string(allowed)};
        if (!grid) grid.emplace(result.shape());
        group.cells.set(grid->cell_of(index));
        group.near += is_near(got, static_cast<double>(allowed.value)) ? 1 : 0;
      } else if (is_float(got.dtype)) {
        const auto error = static_cast<double>(got.to_double() - allowed.value);
        const double room = allowed.room(error > 0);
        if (room > 0 && std::abs(error) > budget_used_ * room)
          see_error(got, std::abs(error), room);
      }
      ++index;
    }
  }

  static bool is_near(Scalar got, double expected);
  void see_error(Scalar got, double error, double room);

  Group unwritten_;
  Group mismatched_;
  double budget_used_ = 0;
};

/// A vector is judged as rows of this length.
inline constexpr int64_t kVectorRow = 65536;

}  // namespace assay::oracle
