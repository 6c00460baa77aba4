#pragma once

#include "properties/subjects/manifest/expression.h"
#include "properties/subjects/subject.h"

namespace assay {

/// The sizes and knobs that a manifest lets go together.
struct Constraints {
  SizeRanges sizes;
  /// For the sizes that were given as lists.
  Named<std::vector<int64_t>> choices;
  std::vector<Knob> knobs;
  std::vector<Expression> required;
  /// For each NAME_stride, the axis along a row of that buffer.
  Named<std::string> row_axes;

  /// All that an expression may use.
  std::vector<std::string> names() const;
  /// With the strides of dense rows.
  Bindings bind(const Knobs& knob_values, const Sizes& size_values) const;

  /// How many of the lists and requirements these do not meet.
  int count_broken(const Bindings& bindings) const;
  /// Moves one size at a time, by as little as mends something. Nothing if that gets stuck.
  std::optional<Sizes> nearest(const Knobs& knob_values, Sizes from,
                               const SizeRanges& within) const;
  /// Sizes that these knobs can take, if a search finds any. They are small if they can be.
  std::optional<Sizes> witness(const Knobs& knob_values) const;
};

}  // namespace assay
