#pragma once

#include <algorithm>
#include <set>

#include "core/kernel/schedule.h"
#include "properties/recipe.h"

namespace assay {

/// The values that a scalar may have.
struct ScalarRange {
  float min = 0;
  float max = 0;
  /// If there are any, these alone.
  std::vector<float> choices;

  bool contains(float value) const {
    return choices.empty() ? value >= min && value <= max : std::ranges::count(choices, value) > 0;
  }
};

/// What a subject's callers promise it, and the liberties that they may take. The default is how
/// the catalog is used.
struct Usage {
  /// Set for outside code, which runs on that hardware. Its accumulators start
  /// from zero, and its eps is above 0.
  std::optional<Processor> outside_on;
  /// Whether that code comes with PTX, so that the simulator can run it too.
  bool has_ptx = false;
  /// Whether floats are tamed().
  bool has_tame_values = false;
  bool has_indices_in_range = false;
  /// Of every buffer's start, in bytes.
  int64_t alignment = 1;
  Named<ScalarRange> scalars;
  /// The buffers whose rows may be padded.
  std::set<std::string> strided;

  /// An output and an input that may be one buffer.
  struct Overlap {
    std::string output;
    std::string input;
  };
  std::optional<Overlap> in_place;
  /// The seconds after which a run counts as hung, if they are not to follow from its work.
  std::optional<double> time_limit;

  /// The recipe, changed to keep these promises.
  Recipe adapt(const BufferSpec& buffer, Recipe recipe) const;
  /// The closest value that the scalar may have.
  float nearest(const std::string& scalar, float value) const;
  /// The fewest elements that make a multiple of the alignment.
  int64_t aligned_elements(DType dtype) const {
    return std::max<int64_t>(1, alignment / size_of(dtype));
  }
};

}  // namespace assay
