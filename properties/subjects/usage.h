#pragma once

#include <algorithm>
#include <set>

#include "core/kernel/schedule.h"
#include "properties/cases/recipe.h"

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

/// How a subject may be run, what its callers promise it, and the liberties that they may take. The
/// default is how the catalog is used.
struct Usage {
  /// For code that was compiled elsewhere, for one kind of processor, and that no screening by the
  /// simulator can be relied on for.
  static Usage of_compiled_code(Processor processor);

  /// The one kind of hardware that can run it, if it is not compiled for each.
  std::optional<Processor> only_on;
  /// The one kind that it is worth timing on, if its schedule suits only that.
  std::optional<Processor> timed_on;
  bool can_be_simulated = true;
  /// Whether a fault of its could take a process down. It then runs in workers, where each failure
  /// may cost a restart.
  bool needs_isolation = false;
  /// Whether only the thread that started the check may call the subject and its reference.
  bool is_tied_to_thread = false;
  /// Whether its launches can be told without running it, and so be checked at any size.
  bool can_be_rehearsed = true;
  /// Whether it is one call of a CUDA launcher, which works out grids of its own.
  bool has_own_launches = false;
  /// The generated cases in a row that have the same sizes, where new sizes cost more than a case.
  int64_t cases_per_shape = 1;
  /// Its compiler makes other code for sizes that are multiples of this, so in some generated cases
  /// all are.
  int64_t favoured_multiple = 1;
  /// Whether a generated case is sampled too, where even the subject's least sizes are large.
  bool samples_drawn_cases = false;
  /// How often hardware runs each case. Several runs show what depends on unwritten memory.
  int64_t runs = 1;
  /// Its share of a campaign's time. A sweep stands for many kernels, and a user's own matter most.
  double priority = 1;

  bool has_zeroed_accumulators = false;
  bool has_positive_epsilon = false;
  ValueSet values = ValueSet::any;
  bool has_indices_in_range = false;
  /// Of every buffer's start, in bytes.
  int64_t alignment = 1;
  /// Whether a buffer may start anywhere with that alignment, and not only where an allocation
  /// does.
  bool may_be_shifted = true;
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
  /// The compute capability that the simulator stands for, if not its own.
  std::optional<int> capability;

  bool suits(Processor processor) const { return timed_on.value_or(processor) == processor; }

  ValueSet values_of(const BufferSpec& buffer) const {
    return buffer.values == ValueRange::fractions ? ValueSet::fractions : values;
  }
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
