#pragma once

#include <set>

#include "properties/cases/case.h"

namespace assay {

/// Which values within its range a size may have.
struct Spacing {
  /// Each is a multiple of this.
  int64_t step = 1;
  /// If there are any, these alone, in rising order.
  std::vector<int64_t> choices;
};

struct SizeRange {
  int64_t min;
  int64_t max;
  /// Lengths at whose multiples the kernel changes course: a vector, a block, a tile.
  std::vector<int64_t> strides;
  /// If this is known, draws are spread over those values. Otherwise they are moved to the nearest
  /// that the domain allows.
  std::optional<Spacing> spacing;

  bool contains(int64_t size) const { return size >= min && size <= max; }
};

/// The sizes that a subject takes under one setting of its knobs.
using SizeRanges = Named<SizeRange>;

/// The same ranges, with each ending at its size.
SizeRanges up_to(SizeRanges ranges, const Sizes& sizes);

/// For indices that must be in range: no index is in the range of an empty table.
void rule_out_empty_tables(const OpSignature& op, SizeRanges& ranges);

/// The cases that a subject takes: its knobs, its sizes, and the ways that its buffers may lie in
/// memory. Its members may be called from several threads.
class Domain {
 public:
  /// Whether somebody has stated the domain, as a promise, or it is just all that the types allow.
  /// A pass must reach the ends of a stated range, and each value of a stated knob.
  enum Origin : uint8_t { implied, stated };

  explicit Domain(Origin origin, std::vector<Knob> knobs = {})
      : origin_(origin), knobs_(std::move(knobs)) {}
  virtual ~Domain() = default;

  bool is_stated() const { return origin_ == stated; }
  /// What the generators vary besides sizes and data. A subject with no knobs is one kernel.
  const std::vector<Knob>& knobs() const { return knobs_; }

  /// Nothing if the subject cannot take these knobs.
  virtual std::optional<SizeRanges> ranges(const Knobs& knobs) const = 0;
  /// Whether sizes that are each in their range also go together.
  virtual bool allows(const Knobs& /*knobs*/, const Sizes& /*sizes*/) const { return true; }
  /// These sizes if they go together, or else some nearby that do and are `within` these ranges.
  virtual std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                               const SizeRanges& /*within*/) const {
    return allows(knobs, sizes) ? std::optional(sizes) : std::nullopt;
  }

  /// Gives the buffers the strides, presets and shared memory that they always have.
  virtual void lay_out(const Case& /*test*/, std::vector<BufferDesc>& /*buffers*/) const {}
  /// Whether the case may have these buffers, which have its padding too.
  virtual bool allows_layout(const Case& /*test*/, std::span<const BufferDesc> /*buffers*/) const {
    return true;
  }

  /// Whether Case::most_blocks means anything under these knobs.
  virtual bool strides_over_grid(const Knobs& /*knobs*/) const { return false; }
  /// Roughly the elements that the kernel steps over, idle lanes included, if that is known.
  virtual std::optional<double> work(const Knobs& /*knobs*/, const Sizes& /*sizes*/) const {
    return std::nullopt;
  }
  /// The numbers in the kernel's source and description. It may change course at any of them.
  virtual std::set<int64_t> numbers(const Knobs& /*knobs*/) const { return {}; }

 private:
  Origin origin_;
  std::vector<Knob> knobs_;
};

/// A range for each size, with no knobs. A size may also have to be a multiple of some number.
class BoxDomain final : public Domain {
 public:
  BoxDomain(Origin origin, SizeRanges ranges, Sizes multiples = {})
      : Domain(origin), ranges_(std::move(ranges)), multiples_(std::move(multiples)) {}

  std::optional<SizeRanges> ranges(const Knobs& /*knobs*/) const override { return ranges_; }
  bool allows(const Knobs& knobs, const Sizes& sizes) const override;
  std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                       const SizeRanges& within) const override;

 private:
  SizeRanges ranges_;
  Sizes multiples_;
};

}  // namespace assay
