#pragma once

#include <limits>

#include "core/base/finding.h"
#include "core/base/host_tensor.h"

namespace assay::oracle {

/// The elements of one result that are wrong.
class Offenders {
 public:
  Offenders() = default;

  /// Among those from `first` on. An Expected has admits(Scalar) and a to_string.
  template <class Expected>
  Offenders(const HostTensor& result, bool was_poisoned, int64_t first,
            const std::vector<Expected>& expected) {
    const Scalar untouched = poison(result.dtype());
    for (int64_t index = first; const Expected& allowed : expected) {
      const Scalar got = result.at(index);
      // Integer arithmetic can arrive at the poison by right.
      const bool is_untouched =
          was_poisoned && got == untouched && !(is_integer(got.dtype) && allowed.admits(got));
      if (is_untouched || !allowed.admits(got)) {
        Group& group = is_untouched ? unwritten_ : mismatched_;
        if (group.count++ == 0) group = {1, index, to_string(allowed)};
      }
      ++index;
    }
  }

  void merge(const Offenders& other);
  std::optional<Finding> finding(std::string_view name, const HostTensor& result) const;

 private:
  /// Those that are wrong in one way, and the first of them.
  struct Group {
    int64_t count = 0;
    int64_t first = std::numeric_limits<int64_t>::max();
    std::string expected;

    void merge(const Group& other);
  };

  Group unwritten_;
  Group mismatched_;
};

/// A vector is judged as rows of this length.
inline constexpr int64_t kVectorRow = 65536;

}  // namespace assay::oracle
