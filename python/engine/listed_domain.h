#pragma once

#include "properties/subjects/domain.h"

namespace assay::python {

/// Sizes that are each free of the others: the multiples of some step in a range, or those in a
/// list.
class ListedDomain final : public Domain {
 public:
  /// Each range has a spacing, and both of its ends are allowed. `numbers` are those in the
  /// subject's source. `edges` are further numbers at which it may change course.
  ListedDomain(SizeRanges ranges, std::set<int64_t> numbers, const std::set<int64_t>& edges);

  std::optional<SizeRanges> ranges(const Knobs& /*knobs*/) const override { return ranges_; }
  bool allows(const Knobs& knobs, const Sizes& sizes) const override;
  std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                       const SizeRanges& within) const override;
  std::set<int64_t> numbers(const Knobs& /*knobs*/) const override { return numbers_; }

  Sizes nearest(const Sizes& sizes) const { return *nearest_allowed({}, sizes, ranges_); }

 private:
  SizeRanges ranges_;
  std::set<int64_t> numbers_;
};

}  // namespace assay::python
